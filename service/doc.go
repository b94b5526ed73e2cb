// Package service owns what every front end needs between a client and the [Runner] that
// decides calls: who the users are and what they may do, the admission of heavy calls,
// waiting, and the counts of clients and errors. It knows no client protocol and no socket,
// and it does not know whether the Runner is one engine or a cluster.
//
// A front end signs its client in with [Users], fills a [Batch] with that user's calls, and
// hands it to [Service.Run], which is the only way to the Runner and authorises every call.
// If a call then has to wait, the front end passes it to [Service.Wait]. For a command that
// is not a call, such as one that closes connections, it asks [User.Has].
//
// A new front end is a package beside resp, which cmd/throttled starts with the same [Service].
//
// A new operation needs a row in the table in rights.go. Until it has one, it is refused.
package service
