// Package cluster owns time and replication: the clock that limits run on, and Raft around the
// engine. It knows nothing of clients or their protocols. A [Node] runs batches in a cluster of
// one or more, and a [Standalone] runs them in memory, without Raft.
//
// What is replicated is the result of a call, not the command. The leader decides a batch at once
// in its engine, and sends the records that changed as one Raft entry. A reply is held until the
// changes that it depends on have committed. Followers only store records, and forward their
// clients' calls.
//
// The parts that need no view of the whole cluster are packages below internal/:
//
//	replica    applies the log, takes snapshots, and decides and commits the leader's batches
//	forward    carries batches from a follower to the leader
//	transport  carries Raft's messages, and guards against the library's known faults
//	peer       connects and authenticates nodes, and checks their health
//	rulefile   keeps the majority's rules file in force
//	clock      has the uptime and the cluster's time
//	timeout    says how long each wait lasts
//	logging    keeps warnings from repeating
//	quorum     defines a majority
//
// This package has the parts that do need that view, which is the type group. Each is a small type
// in a file of its own, and start.go connects them. A call's path begins in route.go.
package cluster
