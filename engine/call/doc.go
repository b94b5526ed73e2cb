// Package call owns what can be asked of the engine and what it answers: a typed
// request and result for each operation, their bounds and defaults, and their form between nodes.
//
// A front end fills a [Batch] with calls, has each one checked with [Call.Check],
// hands the batch to whoever runs it, and then reads each call's result. The
// package decides nothing, and knows nothing of any client protocol.
//
// The operations that act on limits (take, peek, adjust, release, renew) and on
// keys (delete, exists, time to live) are nearly all traffic, so their arguments
// are fields of [Call] and cost no allocation. Each other operation has a type of
// its own in queries.go, which holds its request and its result.
//
// To add an operation, give it a constant and a row in operations.go, a type in
// queries.go, a case in each function of wire_queries.go, and a function in the
// table of package engine. Package service then needs its right, and package resp a command.
//
// To add an option to a take, add a field to Call or Clause, a check in bounds.go,
// and a part in wire.go. [Batch.Repeat] must copy a new field of Call. Package engine
// gives the option its meaning.
//
// A leader that runs an older release cannot read a new operation or option, so
// [Downgrade] must refuse it. See package format.
package call
