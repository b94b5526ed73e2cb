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

// pooledConnections is one for entries and one for heartbeats.
const pooledConnections = 2

// transport is Raft's network transport, with guards against what is known to
// go wrong in hashicorp/raft v1.7.2. It embeds the concrete type to keep pre-votes.
type transport struct {
	*raft.NetworkTransport
	node *Node
	raft atomic.Pointer[raft.Raft]
	logs raft.LogStore
	// toRaft has the requests that have been through the inbox.
	toRaft     chan raft.RPC
	preVotes   preVoteTieBreak
	heartbeats heartbeats
	progress   followerProgress
}

func newTransport(n *Node, logs raft.LogStore, logger hclog.Logger) *transport {
	// It has no Timeout, because its connections are paced by their progress.
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streamLayer{n, make(chan struct{})}, Logger: logger, MaxPool: pooledConnections, MsgpackUseNewTimeFormat: true,
		// Pipelining can wedge a follower (hashicorp/raft#612), and one entry is in flight anyway.
		MaxRPCsInFlight: 1,
	})
	return &transport{
		NetworkTransport: network, node: n, logs: logs,
		toRaft: make(chan raft.RPC), preVotes: preVoteTieBreak{self: raft.ServerID(n.id), headStart: n.timeouts.headStart},
	}
}

// start connects the transport to the Raft that was made with it.
func (t *transport) start(r *raft.Raft) {
	t.raft.Store(r)
	go inbox{state: r, preVotes: &t.preVotes, toRaft: t.toRaft}.run(t.node.ctx, t.NetworkTransport.Consumer())
}

func (t *transport) leads() bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader
}

func (t *transport) Consumer() <-chan raft.RPC { return t.toRaft }

// SetHeartbeatHandler leaves heartbeats to Raft's main loop. Their fast path
// changes the term from another goroutine, and logs can then diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.preVotes.ask(response, func() error {
		return onLiveConnection(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
	})
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return onLiveConnection(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

// TimeoutNow does not wait long for a successor that has vanished, because Raft
// refuses entries meanwhile. The response has nothing that Raft reads.
func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	sent := make(chan error, 1)
	go func() {
		sent <- onLiveConnection(func() error { return t.NetworkTransport.TimeoutNow(id, target, request, new(raft.TimeoutNowResponse)) })
	}()
	select {
	case err := <-sent:
		return err
	case <-time.After(t.node.timeouts.election()):
		return os.ErrDeadlineExceeded
	}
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
	if heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0; heartbeat {
		return t.heartbeat(id, target, request)
	}
	if r := t.raft.Load(); r != nil {
		fillRequest(request, t.logs, r)
	}
	// A follower commits up to the end of its own log, which past this request may be another leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, lastIndexOf(request))
	// Raft counts this node's copy of an entry before it is synced.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, t.node.directory.Store.Durable())
	// Raft backs off for up to 10 s from a follower that was down, and a majority may need it sooner.
	for {
		err := t.appendEntries(id, target, request, response)
		if err == nil && response.Success {
			t.progress.acknowledged(id, request.Term, lastIndexOf(request))
		}
		if err == nil || !t.replicatesTo(target, request.Term) || !pause(t.node.ctx, pollInterval) {
			return err
		}
	}
}

// heartbeat gives Raft no response, of which Raft would use only the part that VerifyLeader needs.
func (t *transport) heartbeat(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest) error {
	return t.heartbeats.send(target,
		func() error { return t.appendEntries(id, target, request, new(raft.AppendEntriesResponse)) },
		func() bool { return t.node.sight(raft.Server{Address: target}).age() < t.node.timeouts.signOfLife() })
}

// appendEntries falls silent while the disk hangs. Such a leader would go on
// sending heartbeats, and lead for ever without committing (hashicorp/raft#503).
func (t *transport) appendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.node.directory.Store.Stalled() > t.node.timeouts.hungDisk() {
		return errHungDisk
	}
	return onLiveConnection(func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) })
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
	paced := &pacedConn{Conn: conn, stall: s.node.timeouts.stall}
	return raftConn{paced, context.AfterFunc(s.node.ctx, func() { _ = conn.Close() })}, nil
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
