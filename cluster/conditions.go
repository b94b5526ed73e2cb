package cluster

import (
	"time"

	"github.com/hashicorp/raft"
)

// This file turns what a node hears from its peers into time-outs, delays and warnings.

// slowWrite is the time of a write, which is two syncs, from which a disk is reported as slow.
const slowWrite = 150 * time.Millisecond

// rememberedDistance is how long the round trip to a member that has stopped answering still counts.
const rememberedDistance = 10 * time.Second

// adaptTimeouts follows the disks of the members that answer, and the distance to all of them.
func (n *Node) adaptTimeouts() {
	m := measurements{write: n.directory.Store.WriteTime()}
	if m.write >= slowWrite {
		n.warnings.warn("the disk is slow, which delays every commit and election: put the data directory on a faster one",
			"data", n.options.DataDir, "write", m.write.Round(time.Millisecond))
	}
	_, leader := n.raft.LeaderWithID()
	for _, seen := range n.peers.all() {
		if seen.age() > rememberedDistance {
			continue
		}
		m.roundTrip = max(m.roundTrip, seen.roundTrip)
		if seen.fresh() {
			m.write = max(m.write, seen.WriteTime)
		}
		if leader == "" || seen.ID == string(leader) { // without a leader, any member may be the next
			m.leaderRoundTrip = max(m.leaderRoundTrip, seen.roundTrip)
		}
	}
	if !n.timeouts.adapt(m) {
		return
	}
	config := n.raft.ReloadableConfig()
	config.HeartbeatTimeout, config.ElectionTimeout = n.timeouts.forRaft()
	if err := n.raft.ReloadConfig(config); err != nil {
		n.warnings.warn("cannot change Raft's time-outs", "error", err)
	}
}

// leaderCard returns the card of the leader, which may be this node. It has no id if no leader is known to answer.
func (n *Node) leaderCard() card {
	address, id := n.raft.LeaderWithID()
	if seen := n.sight(raft.Server{ID: id, Address: address}); seen.fresh() {
		return seen.card
	}
	return card{}
}

func (n *Node) recordHistory() {
	if leader := n.leaderCard(); leader.ID != "" {
		n.history.record(uptime(), n.timeouts.lag(), leader.Applied)
	}
}

// keepsUp reports whether a member that has applied the log up to an index is only a moment behind the leader.
func (n *Node) keepsUp(applied uint64) bool {
	leader := n.leaderCard()
	return leader.ID != "" && applied >= leader.Applied || n.history.reached(applied, uptime()-n.timeouts.lag())
}

func (n *Node) warnOfSettings() {
	leader := n.leaderCard()
	if differing := n.settings.differences(leader.settings); len(differing) > 0 {
		n.warnings.warn("this node's settings differ from the leader's", "settings", differing, "here", n.settings, "leader", leader.settings)
	}
}
