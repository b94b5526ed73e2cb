// Package peer owns the connections between nodes: who may connect, what two nodes first say to
// each other, and whether each peer is alive. It does not know what a connection carries
// afterwards. Of Raft it uses only the type of an address.
//
// Every connection opens in three steps:
//
//	caller                                  listener
//	  |---- TLS 1.3, both ends proved ---->|   credentials.go, handshakes.go
//	  |---- Hello: purpose, own Info ----->|   message.go
//	  |<--- Reply: own Info, or refusal ---|   network.go
//
// The connection then belongs to its [Purpose]. A [Watcher] keeps one open to each member, and
// asks for that member's [Info] again and again.
package peer
