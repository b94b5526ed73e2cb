package integration

import (
	"bytes"
	"io"
	"net"
	"testing"

	"throttled/integration/harness"
)

// A fault is what a client gets in place of a reply: one of the two below, or
// those very bytes.
type fault string

const (
	hangUp   fault = "hang up"
	stayMute fault = "stay mute" // from then on
)

// A faultyLink is a proxy that spends each queued fault on one CL.TAKE reply,
// after the server has charged the call.
type faultyLink struct {
	addr   string
	faults chan fault
}

func newFaultyLink(t *testing.T, serverAddr string) *faultyLink {
	l := &faultyLink{harness.Addr(t), make(chan fault, 1)}
	listener, err := net.Listen("tcp", l.addr)
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client, serverAddr)
		}
	}()
	return l
}

func (l *faultyLink) relay(client net.Conn, serverAddr string) {
	defer client.Close()
	server, err := net.Dial("tcp", serverAddr)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	buf := make([]byte, 64<<10)
	for {
		n, err := server.Read(buf)
		if err != nil {
			return
		}
		reply := buf[:n]
		if bytes.HasPrefix(reply, []byte("*6\r\n:")) {
			select {
			case f := <-l.faults:
				if f == stayMute {
					_, _ = io.Copy(io.Discard, server)
				}
				if f == hangUp || f == stayMute {
					return
				}
				reply = []byte(f)
			default:
			}
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}
