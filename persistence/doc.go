// Package persistence owns the data directory: the Raft log and votes, the snapshots, the node's
// identity, and the format of each. It refuses a directory that is damaged. It does not know what
// the engine's changes mean, and it knows nothing of peers.
//
//	FORMAT                    the data format, as a decimal number     directory.go
//	raft.db                   the log, the votes and the identity      log.go, votes.go
//	snapshots/ID/state.bin    the latest snapshot                      snapshot.go
//	snapshots/ID/meta.json    Raft's description of that snapshot      snapshots.go
//	snapshots/ID/meta.crc     a checksum of the description            snapshots.go
//
// raft.db is a bbolt file. bbolt trusts its own pages, so roots.go, pages.go and keys.go check
// them before the file is opened for writing.
package persistence
