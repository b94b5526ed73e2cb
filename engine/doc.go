// Package engine runs batches of calls against the store. It has no network, no disk and
// no clock: its caller supplies the time, and the same calls at the same times always get the same answers.
//
// The engine itself only brings its parts together:
//
//   - Package call has the requests and their results.
//   - Package rules says which limits apply to a key.
//   - Package limit has the algorithms, as pure steps over a state.
//   - Package internal/store holds records of bytes, and journals their changes.
//   - Package internal/auxiliary lays out the records that are not keys, such as leases and IDs.
//   - Package internal/stats counts calls.
//
// A take goes through them in four steps. resolve.go turns its clauses into limit checks,
// workspace.go loads the state for each, decide.go judges and charges them, and workspace.go
// stores what has changed. plain.go is a short cut through all four for a call with one limit.
// run.go has the table that gives each operation its function.
//
// A new option of a take gets its meaning in resolve.go if it changes which limits apply, and
// in decide.go if it changes the verdict. plain.go must then honour it too, or leave such calls
// to the general path. take.go copies a call's options for its shadow rules.
//
// All state but the rules is records, and every change is a put or a delete of one. A [Journal]
// collects those changes for replication and can undo them. [Engine.Apply] makes them in another engine.
package engine
