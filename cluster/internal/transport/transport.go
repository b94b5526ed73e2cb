// Package transport carries Raft's messages between nodes. It wraps Raft's own network transport,
// and guards against what is known to go wrong in hashicorp/raft v1.7.2: each guard says which
// fault it prevents. It does not know what an entry holds, or how a peer is authenticated.
package transport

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

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/timeout"
)

// Disk is what the transport needs to know of this node's log. *persistence.Store has it.
type Disk interface {
	// Durable returns an index up to which every appended entry is on disk.
	Durable() uint64
	// Stalled returns how long the present write is overdue.
	Stalled() time.Duration
}

// Config is what a Transport needs from its node.
type Config struct {
	ID       raft.ServerID
	Address  raft.ServerAddress
	Logs     raft.LogStore
	Disk     Disk
	Timeouts *timeout.Policy
	Logger   hclog.Logger
	// Dial opens an authenticated connection to a peer's Transport.
	Dial func(raft.ServerAddress) (net.Conn, error)
	// SilentFor returns how long ago a peer last answered a health check.
	SilentFor func(raft.ServerAddress) time.Duration
}

// Transport is a raft.Transport. It embeds Raft's concrete type, because Raft
// holds pre-votes only if the transport has the methods for them.
type Transport struct {
	*raft.NetworkTransport
	ctx       context.Context
	streams   streamLayer
	logs      raft.LogStore
	disk      Disk
	timeouts  *timeout.Policy
	silentFor func(raft.ServerAddress) time.Duration
	// raft is nil until Start. Raft uses its transport before raft.NewRaft has returned.
	raft atomic.Pointer[raft.Raft]
	// toRaft has the requests that have been through the inbox.
	toRaft     chan raft.RPC
	preVotes   preVoteTieBreak
	heartbeats heartbeats
	progress   followerProgress
}

// New returns a Transport whose outgoing connections end when ctx does.
func New(ctx context.Context, config Config) *Transport {
	streams := streamLayer{
		ctx: ctx, address: config.Address, dial: config.Dial, timeouts: config.Timeouts,
		accepted: make(chan net.Conn), closed: make(chan struct{}),
	}
	// It has no Timeout, because its connections are paced by their progress.
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams, Logger: config.Logger, MaxPool: pooledConnections, MsgpackUseNewTimeFormat: true,
		// Pipelining can wedge a follower (hashicorp/raft#612), and one entry is in flight anyway.
		MaxRPCsInFlight: 1,
	})
	return &Transport{
		NetworkTransport: network, ctx: ctx, streams: streams,
		logs: config.Logs, disk: config.Disk, timeouts: config.Timeouts, silentFor: config.SilentFor,
		toRaft: make(chan raft.RPC), preVotes: preVoteTieBreak{self: config.ID, headStart: config.Timeouts.HeadStart},
	}
}

// Serve hands Raft a connection that a peer has opened. It reports whether Raft took it, and so will close it.
func (t *Transport) Serve(conn net.Conn) bool {
	// Raft reads a snapshot on its main loop, which a leader that vanished halfway would block for ever.
	select {
	case t.streams.accepted <- &peer.PacedConn{Conn: conn, Stall: t.timeouts.Idle}:
		return true
	case <-t.ctx.Done():
		return false
	}
}

// Leader returns the address of the leader, if one is known. It may be called before Start.
func (t *Transport) Leader() (address raft.ServerAddress) {
	if r := t.raft.Load(); r != nil {
		address, _ = r.LeaderWithID()
	}
	return address
}

// FollowerHolds reports whether a follower has acknowledged this node's log up to an index, in a term.
func (t *Transport) FollowerHolds(id raft.ServerID, term, index uint64) bool {
	return t.progress.holds(id, term, index)
}

// pooledConnections is how many connections to each peer are kept: one for entries and one for
// heartbeats.
const pooledConnections = 2

// Start connects the transport to the Raft that was made with it.
func (t *Transport) Start(r *raft.Raft) {
	t.raft.Store(r)
	go inbox{state: r, preVotes: &t.preVotes, toRaft: t.toRaft}.run(t.ctx, t.NetworkTransport.Consumer())
}

// Leads reports whether this node is Raft's leader. It may be called before Start.
func (t *Transport) Leads() bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader
}

// Consumer implements raft.Transport.
func (t *Transport) Consumer() <-chan raft.RPC { return t.toRaft }

// SetHeartbeatHandler leaves heartbeats to Raft's main loop. Their fast path
// changes the term from another goroutine, and logs can then diverge (hashicorp/raft#695).
func (*Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return t.preVotes.ask(response, func() error {
		return onLiveConnection(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, response) })
	})
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return onLiveConnection(func() error { return t.NetworkTransport.RequestVote(id, target, request, response) })
}

// TimeoutNow does not wait long for a successor that has vanished, because Raft
// refuses entries meanwhile. The response has nothing that Raft reads.
func (t *Transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, request *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	sent := make(chan error, 1)
	go func() {
		sent <- onLiveConnection(func() error { return t.NetworkTransport.TimeoutNow(id, target, request, new(raft.TimeoutNowResponse)) })
	}()
	select {
	case err := <-sent:
		return err
	case <-time.After(t.timeouts.Election()):
		return os.ErrDeadlineExceeded
	}
}

// onLiveConnection repeats a failed request until it has used up the pooled connections. Those may
// have been closed since this node was last a leader or a candidate, and each one would otherwise
// cost a whole election.
func onLiveConnection(send func() error) error {
	err := send()
	for try := 0; try < pooledConnections && err != nil && !errors.Is(err, os.ErrDeadlineExceeded); try++ {
		err = send()
	}
	return err
}

var errHungDisk = errors.New("this node's disk does not answer")

// AppendEntries implements raft.Transport. It fills the request, and keeps sending it for as long
// as this node leads the follower.
func (t *Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
	if isHeartbeat {
		return t.heartbeat(id, target, request)
	}
	if r := t.raft.Load(); r != nil {
		fillRequest(request, t.logs, r)
	}
	// A follower commits up to the end of its own log, which past this request may be another leader's.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, lastIndexOf(request))
	// Raft counts this node's copy of an entry before it is synced.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, t.disk.Durable())
	// Raft backs off for up to 10 s from a follower that was down, and a majority may need it sooner.
	for {
		err := t.appendEntries(id, target, request, response)
		if err == nil && response.Success {
			t.progress.acknowledged(id, request.Term, lastIndexOf(request))
		}
		if err == nil || !t.replicatesTo(target, request.Term) || !clock.Pause(t.ctx, timeout.PollInterval) {
			return err
		}
	}
}

// heartbeat sends a heartbeat, and does not pass the response on. Raft would use the response only
// for VerifyLeader, which this program never calls.
func (t *Transport) heartbeat(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest) error {
	return t.heartbeats.send(target,
		func() error { return t.appendEntries(id, target, request, new(raft.AppendEntriesResponse)) },
		func() bool { return t.silentFor(target) < t.timeouts.SignOfLife() })
}

// appendEntries falls silent while the disk hangs. Such a leader would go on
// sending heartbeats, and lead for ever without committing (hashicorp/raft#503).
func (t *Transport) appendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.disk.Stalled() > t.timeouts.HungDisk() {
		return errHungDisk
	}
	return onLiveConnection(func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) })
}

// replicatesTo reports whether this node still leads in a term, with target as a member.
func (t *Transport) replicatesTo(target raft.ServerAddress, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Address == target })
}
