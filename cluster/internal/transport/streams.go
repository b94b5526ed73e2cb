package transport

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/timeout"
)

// streamLayer is a raft.StreamLayer over the peer connections that are meant for Raft.
type streamLayer struct {
	ctx      context.Context
	address  raft.ServerAddress
	dial     func(raft.ServerAddress) (net.Conn, error)
	timeouts *timeout.Policy
	accepted chan net.Conn
	closed   chan struct{}
}

func (s streamLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.dial(address)
	if err != nil {
		return nil, err
	}
	paced := &peer.PacedConn{Conn: conn, Stall: s.timeouts.Stall}
	return raftConn{paced, context.AfterFunc(s.ctx, func() { _ = conn.Close() })}, nil
}

// Close is called once. The listener is the node's.
func (s streamLayer) Close() error {
	close(s.closed)
	return nil
}

func (s streamLayer) Addr() net.Addr { return nodeAddress(s.address) }

type nodeAddress string

func (nodeAddress) Network() string  { return "tcp" }
func (a nodeAddress) String() string { return string(a) }

// raftConn ends when the node stops, so that no call to a silent peer holds up the shutdown.
type raftConn struct {
	net.Conn
	forget func() bool
}

func (c raftConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
