package cluster

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	rpcTimeout = 3 * time.Second
	// pooledConnections is one for entries and one for heartbeats.
	pooledConnections = 2
	// idleRaftTimeout is how long an incoming connection may be silent. The leader's are never idle.
	idleRaftTimeout = 2 * rpcTimeout
	// hungDisk is how long a leader's write may take before it makes way for another.
	hungDisk = time.Second
)

// transport is Raft's network transport, with guards against what is known to
// go wrong in hashicorp/raft v1.7.2. It embeds the concrete type to keep pre-votes.
type transport struct {
	*raft.NetworkTransport
	node *Node
	raft atomic.Pointer[raft.Raft]
}

func newTransport(n *Node, logger hclog.Logger) *transport {
	return &transport{node: n, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{n, make(chan struct{})}, Logger: logger, Timeout: rpcTimeout, MaxPool: pooledConnections, MsgpackUseNewTimeFormat: true,
		// Pipelining can wedge a follower (hashicorp/raft#612), and one entry is in flight anyway.
		MaxRPCsInFlight: 1,
	})}
}

// SetHeartbeatHandler leaves heartbeats to Raft's main loop. Their fast path
// changes the term from another goroutine, and logs can then diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return onLiveConnection(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return onLiveConnection(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, response *raft.TimeoutNowResponse) error {
	return onLiveConnection(func() error { return t.NetworkTransport.TimeoutNow(id, target, request, response) })
}

// onLiveConnection repeats a call until it is past the pooled connections.
// Those may have been closed since this node last led or stood, and each would cost an election a round.
func onLiveConnection(call func() error) error {
	err := call()
	for try := 0; try < pooledConnections && err != nil && !errors.Is(err, os.ErrDeadlineExceeded); try++ {
		err = call()
	}
	return err
}

var errHungDisk = errors.New("this node's disk does not answer")

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	send := func() error { return t.appendEntries(id, target, request, response) }
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0; heartbeat {
		return onLiveConnection(send)
	}
	// A follower commits up to the end of its own log, which past this request may be another leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	// Raft counts this node's copy of an entry before it is synced.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, t.node.directory.Store.Durable())
	// Raft backs off for up to 10 s from a follower that was down, and a majority may need it sooner.
	for {
		err := onLiveConnection(send)
		if err == nil || !t.replicatesTo(target, request.Term) || !pause(t.node.ctx, pollInterval) {
			return err
		}
	}
}

// appendEntries falls silent while the disk hangs. Such a leader would go on
// sending heartbeats, and lead for ever without committing (hashicorp/raft#503).
func (t *transport) appendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.node.directory.Store.Stalled() > hungDisk {
		return errHungDisk
	}
	return t.NetworkTransport.AppendEntries(id, target, request, response)
}

func (t *transport) replicatesTo(target raft.ServerAddress, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Address == target })
}

// streamLayer gives Raft its share of the peer connections.
type streamLayer struct {
	node   *Node
	closed chan struct{}
}

func (s streamLayer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.node.network.raftConns:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, _, err := s.node.network.dial(s.node.ctx, address, hello{Purpose: forRaft})
	if err != nil {
		return nil, err
	}
	return raftConn{conn, context.AfterFunc(s.node.ctx, func() { _ = conn.Close() })}, nil
}

// Close is called once. The listener is the node's.
func (s streamLayer) Close() error {
	close(s.closed)
	return nil
}

func (s streamLayer) Addr() net.Addr { return nodeAddress(s.node.address()) }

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

// incomingRaftConn ends when its peer falls silent. Raft reads a snapshot on
// its main loop, which a leader that vanished halfway would block for ever.
type incomingRaftConn struct{ net.Conn }

func (c incomingRaftConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(idleRaftTimeout))
	return c.Conn.Read(p)
}
