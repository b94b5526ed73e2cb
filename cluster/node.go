// Package cluster owns time and replication: the clock that limits run on, and
// Raft around the engine, with its batching, fencing, forwarding and membership.
//
// What is replicated is the outcome, not the command. The leader decides a
// batch at once in its engine; one committer sends the records that changed as
// one Raft entry; and a reply is held until what it rests on has committed.
// Followers only store records, and forward their clients' calls.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/limit"
	"throttled/internal/secret"
	"throttled/persistence"
)

// Options configure a Node.
type Options struct {
	Engine  *engine.Engine
	DataDir string
	// Relaxed answers grants before they are durable.
	Relaxed bool
	// Peers are the addresses of the first members. Without them the node is a cluster of one, and the next three are unused.
	Peers        []string
	PeerListener net.Listener
	Advertise    string
	Secret       *secret.Secret
	// ElectionTimeout is the least election time-out. Below DefaultElectionTimeout it has no effect.
	ElectionTimeout time.Duration
	// Announce is this node's address for clients, if they are to be told it.
	Announce string
	// RuleFile is this node's rules file. It is never nil.
	RuleFile *RuleFile
	Release  string
	Logger   *slog.Logger
	// ObserveCommit, if set, is told how long each entry took to commit.
	ObserveCommit func(time.Duration)
}

// pollInterval is the beat of all upkeep: peers, clocks and snapshots.
const pollInterval = 100 * time.Millisecond

// Node is one member of a cluster. It is safe for concurrent use.
type Node struct {
	options   Options
	log       *slog.Logger
	warnings  *quietLog
	directory *persistence.Directory
	raft      *raft.Raft
	fsm       *fsm
	clock     clock
	timeouts  timeouts
	history   commitHistory
	settings  settings
	id        string
	identity  atomic.Pointer[persistence.Identity]

	// epoch is set while this node decides calls.
	epoch atomic.Pointer[epoch]
	// leading is held to open an epoch, and by a handover to keep one from opening.
	leading sync.Mutex
	// changingMembers orders the leader's changes to the membership.
	changingMembers sync.Mutex
	// news is signalled when an epoch opens or the leader changes.
	news signal

	network   *network
	transport *transport
	peers     peerWatch
	forwarder forwarder
	// servedLinks is how many followers' links are open here.
	servedLinks atomic.Int64
	compactor   compactor
	rules       *ruleKeeper

	leaderChanges atomic.Int64
	stopping      atomic.Bool
	failed        chan error
	ctx           context.Context
	cancel        context.CancelFunc
}

// Start opens the data directory and joins the cluster. Calls are held until there is a leader.
func Start(options Options) (*Node, error) {
	n := &Node{options: options, log: options.Logger, warnings: newQuietLog(options.Logger), failed: make(chan error, 1)}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	var err error
	if n.directory, err = persistence.Open(options.DataDir, raftLogger(n.warnings)); err != nil {
		return nil, err
	}
	n.id = n.directory.Identity.Node
	n.timeouts.configured = max(0, options.ElectionTimeout-DefaultElectionTimeout)
	n.settings = settings{Release: options.Release, Durability: strict, MaxMemory: options.Engine.Stats().MaxMemory}
	if options.Relaxed {
		n.settings.Durability = relaxed
	}
	n.identity.Store(&n.directory.Identity)
	n.fsm = &fsm{engine: options.Engine, clock: &n.clock, fail: n.fail, store: n.directory.Store}
	n.compactor.requests = make(chan struct{}, 1)
	n.rules = &ruleKeeper{file: options.RuleFile, engine: options.Engine, log: n.log, votes: n.fileVotes, fetch: n.fetchRuleFile}
	// A member has stored rules to start on. A new node would have none.
	if err := options.RuleFile.Err(); err != nil && n.directory.Identity.Cluster == "" {
		n.cancel()
		_ = n.directory.Close()
		return nil, err
	}
	options.Engine.Clear()
	if err := n.startRaft(); err != nil {
		n.cancel()
		_ = n.directory.Close()
		return nil, fmt.Errorf("data directory %s: %w", options.DataDir, err)
	}
	n.log.Info("node started", "id", n.id, "data", options.DataDir, "durability", n.settings.Durability)
	go n.leadWhenElected()
	go n.followEvents()
	go n.compact()
	go every(n.ctx, pollInterval, n.upkeep)
	go every(n.ctx, pollInterval, n.keepRules)
	go every(n.ctx, pollInterval, n.keepFormat)
	go every(n.ctx, sweepInterval, n.sweep)
	if !n.lone() {
		go n.network.serve(n.servePeer)
		go n.join()
	}
	return n, nil
}

// lone reports whether the node has no way to hear of a peer, and so can never lose its lead to one.
func (n *Node) lone() bool { return len(n.options.Peers) == 0 }

func (n *Node) startRaft() (err error) {
	if n.directory.Identity.Unfinished {
		return errors.New("a restore or recovery of it was interrupted: run that again")
	}
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(n.id)
	config.Logger = raftLogger(n.warnings)
	config.HeartbeatTimeout, config.ElectionTimeout = n.timeouts.forRaft()
	config.LeaderLeaseTimeout = n.timeouts.leaderLease()
	config.MaxAppendEntries = 1                                                     // see fillRequest
	config.SnapshotThreshold, config.TrailingLogs = math.MaxUint64, trailingEntries // see compactor
	config.ShutdownOnRemove, config.NoLegacyTelemetry = false, true

	n.network = newNetwork(n)
	store := n.directory.Store
	logs := &persistence.LogCache{LogStore: store}
	n.transport = newTransport(n, logs, config.Logger)
	store.Overlap = func() bool { return !n.lone() && n.transport.leads() }
	store.KeepFrom = n.firstNeededEntry
	machine := newApplyQueue(n.fsm, func() bool { return n.transport.leads() || n.epoch.Load() != nil })
	if n.raft, err = raft.NewRaft(config, machine, logs, store, n.directory.Snapshots, n.transport); err != nil {
		return fmt.Errorf("it is damaged, or of a newer format: %w", err)
	}
	n.transport.start(n.raft)
	members := n.members()
	switch {
	case n.lone() && len(members) > 1:
		err = fmt.Errorf("it belongs to a cluster of %d: give --peers and --cluster-secret, or run throttled recover if the others are lost", len(members))
	case len(members) == 0 && n.lone() && n.directory.Identity.Cluster != "":
		err = errors.New("it belongs to a node that was joining a cluster: give --peers and --cluster-secret")
	case len(members) == 0 && n.lone():
		err = n.found()
	case len(members) == 1 && members[0].ID == config.LocalID:
		err = n.leadAlone()
	}
	if err != nil {
		n.raft.Shutdown()
	}
	return err
}

// Failed delivers the error that the node cannot go on after. The process should then exit.
func (n *Node) Failed() <-chan error { return n.failed }

func (n *Node) fail(err error) {
	select {
	case n.failed <- err:
	default:
	}
}

// followEvents passes on what Raft and the disk have to say.
func (n *Node) followEvents() {
	events := make(chan raft.Observation, 16)
	n.raft.RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	for {
		select {
		case <-n.ctx.Done():
			return
		case err := <-n.directory.Store.Failed():
			n.fail(fmt.Errorf("data directory %s: %w", n.options.DataDir, err))
		case event := <-events:
			if leader := event.Data.(raft.LeaderObservation); leader.LeaderID != "" {
				n.leaderChanges.Add(1)
				n.log.Info("new leader", "leader", leader.LeaderAddr, "term", n.raft.CurrentTerm())
			}
			n.news.broadcast()
		}
	}
}

func (n *Node) upkeep() {
	n.peers.watch(n, n.members())
	n.adaptTimeouts()
	n.recordHistory()
	n.warnOfSettings()
	if n.epoch.Load() != nil {
		n.syncClock()
	}
	if zones := limit.ForeignZones(); len(zones) > 0 {
		n.warnings.warn("a rule or call from an older release names a time zone that is not built in, so nodes may disagree on its dates: name another", "zones", zones)
	}
	if offset := n.clockOffset(); offset.Abs() > time.Second && n.ready() {
		n.warnings.warn("this node's clock is more than a second from the cluster's", "ahead", offset.Round(time.Millisecond))
	}
}

// sweep frees what has expired by the time of the last entry, which no future leader can be behind.
func (n *Node) sweep() {
	sweep(n.ctx, n.options.Engine, n.fsm.current().Time, func(chores *call.Batch) {
		if e := n.epoch.Load(); e != nil {
			e.begin(chores) // if this is lost, the next round asks again
		}
	})
}

// StepDown is the first half of stopping: it hands over leadership, if there
// is anyone to take it. The node still answers calls.
func (n *Node) StepDown() {
	n.stopping.Store(true)
	n.untilLeader(func() outcome {
		if n.raft.State() != raft.Leader || len(n.members()) == 1 {
			return answered
		}
		err := n.serveRequest(hello{Purpose: forTransfer})
		if err == errNotLeading {
			return notApplied
		}
		if err != nil {
			n.warnings.warn("cannot hand over leadership", "error", err)
		}
		return answered
	})
}

// Close makes what has been granted durable, and stops the node.
func (n *Node) Close() error {
	n.StepDown()
	if e := n.epoch.Load(); e != nil {
		e.drain()
	}
	// A follower closes its links once it has heard of the new leader and has its replies.
	for wait := time.Now(); n.servedLinks.Load() > 0 && time.Since(wait) < n.timeouts.dial(); {
		time.Sleep(retryPause)
	}
	n.cancel()
	closed := make(chan error, 1)
	go func() { closed <- errors.Join(n.raft.Shutdown().Error(), n.directory.Close()) }()
	select {
	case err := <-closed:
		return err
	case <-time.After(n.timeouts.call()):
		return errors.New("the disk does not answer")
	}
}

// signal wakes everyone who waits for something to change. The zero value is ready.
type signal struct {
	mutex   sync.Mutex
	channel chan struct{}
}

// next returns a channel that the next broadcast closes.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) broadcast() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}

// nudge leaves a wake-up in a channel of capacity 1, unless there is one.
func nudge(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
