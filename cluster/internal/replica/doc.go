// Package replica owns a node's copy of the replicated state. It applies the Raft log to the
// engine, takes snapshots, and on the leader decides batches and commits their changes. It knows
// nothing of peers, connections or membership: it sees Raft only as a [Log].
//
// The leader decides a batch at once, in its own engine, and replicates the records that changed.
// It does this within an [Epoch]. The epoch's committer proposes all changes since the last entry
// as one entry, and each [Decision] waits for the entry that its results depend on.
//
// The locks are taken in this order: StateMachine.applying, then Epoch.mutex. A batch never takes
// the first.
package replica
