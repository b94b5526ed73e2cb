package cluster

import (
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// Status is a reading of one node.
type Status struct {
	ID, ClusterID, LeaderID string
	// Role is leader, follower or candidate.
	Role       string
	Durability string
	// Format is that of the cluster's data, as far as this node has applied it.
	Format int
	// Ready says that the node is a caught-up voter that knows its leader.
	Ready         bool
	Voters        int
	Term, Applied uint64
	// Lag is how many entries the node is behind the leader; on the leader, how many its slowest follower is.
	Lag           uint64
	LeaderChanges int64
	// ClockOffset is how far the node's wall clock is ahead of the cluster's time.
	ClockOffset  time.Duration
	Snapshots    int64
	Snapshotting bool
}

// Member is one node of the cluster, as this one last heard of it.
type Member struct {
	ID, Address string
	// Role is leader, voter or joining.
	Role      string
	Reachable bool
	// These are empty for a member that has never answered.
	Release, Announce string
	Applied           uint64
}

// Status reads this node.
func (n *Node) Status() Status {
	_, leader := n.raft.LeaderWithID()
	return Status{
		ID: n.id, ClusterID: n.currentIdentity().Cluster, LeaderID: string(leader),
		Role: strings.ToLower(n.raft.State().String()), Durability: n.durability(), Format: n.fsm.current().Format,
		Ready: n.ready(), Voters: len(n.voters()), Term: n.raft.CurrentTerm(), Applied: n.fsm.current().Index, Lag: n.lag(),
		LeaderChanges: n.leaderChanges.Load(), ClockOffset: n.clockOffset(),
		Snapshots: n.compactor.taken.Load(), Snapshotting: n.compactor.running.Load() > 0,
	}
}

// RuleFileStatus says whether this node's rules file is the one in force.
func (n *Node) RuleFileStatus() RuleFileStatus { return n.rules.status() }

// Members lists the cluster as this node knows it.
func (n *Node) Members() (members []Member) {
	_, leader := n.raft.LeaderWithID()
	for _, m := range n.members() {
		role := "voter"
		if m.ID == leader {
			role = "leader"
		} else if m.Suffrage != raft.Voter {
			role = "joining"
		}
		seen := n.sight(m)
		id, address := splitAddress(m.Address)
		members = append(members, Member{id, address, role, seen.fresh(), seen.Release, seen.Announce, seen.Applied})
	}
	return members
}

func (n *Node) durability() string {
	if n.options.Relaxed {
		return "relaxed"
	}
	return "strict"
}

func (n *Node) lag() (lag uint64) {
	applied := n.fsm.current().Index
	if leader, ok := n.otherLeader(); ok {
		return max(applied, n.sight(raft.Server{Address: leader}).Applied) - applied
	}
	for _, m := range n.members() {
		if seen := n.sight(m); seen.fresh() {
			lag = max(lag, seen.lag)
		} else {
			lag = max(lag, applied-min(applied, seen.Applied))
		}
	}
	return lag
}

func (n *Node) ready() bool {
	me, isMember := n.member(n.id)
	if !isMember || me.Suffrage != raft.Voter || n.stopping.Load() {
		return false
	}
	if leader, ok := n.otherLeader(); ok {
		seen := n.sight(raft.Server{Address: leader})
		return seen.fresh() && seen.Time != 0 && n.lag() <= caughtUp
	}
	return n.epoch.Load() != nil
}
