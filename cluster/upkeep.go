package cluster

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
	"throttled/engine/limit"
)

// followEvents stops the node if its disk fails, and wakes the waiting calls when the leader
// changes.
func (n *Node) followEvents() {
	events := make(chan raft.Observation, 16)
	n.group.raft.RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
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
				n.log.Info("new leader", "leader", leader.LeaderAddr, "term", n.group.raft.CurrentTerm())
			}
			n.retry.leaderChanged.broadcast()
		}
	}
}

// upkeep is the periodic work that never blocks.
func (n *Node) upkeep() {
	n.group.watchMembers(n.ctx)
	n.adaptTimeouts()
	n.group.recordHistory()
	n.warnOfSettings()
	if n.machine.Serving() != nil {
		n.time.sync()
	}
	if zones := limit.ForeignZones(); len(zones) > 0 {
		n.warnings.Warn("a rule or call from an older release names a time zone that is not built in, so nodes may disagree on its dates: name another", "zones", zones)
	}
	if offset := n.time.wallClockError(); offset.Abs() > time.Second && n.ready() {
		n.warnings.Warn("this node's clock is more than a second from the cluster's", "ahead", offset.Round(time.Millisecond))
	}
}

// sweep frees what has expired by the time of the last entry. No future leader's clock can be
// earlier than that.
func (n *Node) sweep() {
	sweep(n.ctx, n.options.Engine, n.machine.Position().Time, func(followUps *call.Batch) {
		if e := n.machine.Serving(); e != nil {
			e.Begin(followUps) // If these are not applied, the next sweep asks for them again.
		}
	})
}

// slowWrite is the time of a write, which is two syncs, from which a disk is reported as slow.
const slowWrite = 150 * time.Millisecond

// rememberedDistance is how long the round trip to a member that has stopped answering still counts.
const rememberedDistance = 10 * time.Second

// adaptTimeouts fits the time-outs to the disks of the members that answer, and to the round trips
// to all of them.
func (n *Node) adaptTimeouts() {
	m := timeout.Measurements{Write: n.directory.Store.WriteTime()}
	if m.Write >= slowWrite {
		n.warnings.Warn("the disk is slow, which delays every commit and election: put the data directory on a faster one",
			"data", n.options.DataDir, "write", m.Write.Round(time.Millisecond))
	}
	_, leader := n.group.raft.LeaderWithID()
	for _, health := range n.group.peers.All() {
		if health.Age() > rememberedDistance {
			continue
		}
		m.RoundTrip = max(m.RoundTrip, health.RoundTrip)
		if health.Fresh() {
			m.Write = max(m.Write, health.WriteTime)
		}
		if leader == "" || health.ID == string(leader) {
			// Without a leader, any member may be the next one.
			m.LeaderRoundTrip = max(m.LeaderRoundTrip, health.RoundTrip)
		}
	}
	if !n.timeouts.Adapt(m) {
		return
	}
	config := n.group.raft.ReloadableConfig()
	config.HeartbeatTimeout, config.ElectionTimeout = n.timeouts.ForRaft()
	if err := n.group.raft.ReloadConfig(config); err != nil {
		n.warnings.Warn("cannot change Raft's time-outs", "error", err)
	}
}

func (n *Node) warnOfSettings() {
	leader := n.group.leaderInfo()
	if differing := n.settings.Differences(leader.Settings); len(differing) > 0 {
		n.warnings.Warn("this node's settings differ from the leader's", "settings", differing, "here", n.settings, "leader", leader.Settings)
	}
}

// keepRules loads the majority's rules file when that is due, and reports on this node's own.
func (n *Node) keepRules() {
	if e := n.machine.Serving(); e != nil {
		beginLoad(e, n.rules.Due(n.clock.Now()))
	}
	n.rules.Check(n.clock.Now(), n.ready())
}
