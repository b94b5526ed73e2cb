// Package loopback gives tests a real TCP connection. The server does not use it.
package loopback

import (
	"net"
	"testing"
)

// Pair returns the two ends of a loopback connection.
func Pair(t testing.TB) (server *net.TCPConn, client net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	client, err = net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return accepted.(*net.TCPConn), client
}
