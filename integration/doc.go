// Package integration holds the black-box tests of one node: the real binary,
// driven over its sockets by raw connections and by real Redis clients.
package integration
