package cluster

import (
	"strconv"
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
	// LastLogTerm and LastLogIndex are those of the last entry that the node has stored, committed or not.
	LastLogTerm, LastLogIndex uint64
	// Differs lists the settings that are not the leader's.
	Differs []string
	// ElectionTimeout is the one in force, and WriteTime how long a small write to the disk has lately taken.
	ElectionTimeout, WriteTime time.Duration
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
	// Differs lists its settings that are not the leader's.
	Differs []string
}

// Status reads this node.
func (n *Node) Status() Status {
	_, leader := n.raft.LeaderWithID()
	lastTerm, lastIndex := n.lastLogEntry()
	return Status{
		LastLogTerm: lastTerm, LastLogIndex: lastIndex, Differs: n.settings.differences(n.leaderCard().settings),
		ElectionTimeout: n.timeouts.election(), WriteTime: n.directory.Store.WriteTime(),
		ID: n.id, ClusterID: n.currentIdentity().Cluster, LeaderID: string(leader),
		Role: strings.ToLower(n.raft.State().String()), Durability: n.settings.Durability, Format: n.fsm.current().Format,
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
	leading := n.leaderCard().settings
	for _, m := range n.members() {
		role := "voter"
		if m.ID == leader {
			role = "leader"
		} else if m.Suffrage != raft.Voter {
			role = "joining"
		}
		seen := n.sight(m)
		id, address := splitAddress(m.Address)
		members = append(members, Member{id, address, role, seen.fresh(), seen.Release, seen.Announce, seen.Applied, seen.differences(leading)})
	}
	return members
}

// lastLogEntry returns the term and index that Raft would compare in an election.
func (n *Node) lastLogEntry() (term, index uint64) {
	stats := n.raft.Stats()
	number := func(name string) uint64 {
		value, _ := strconv.ParseUint(stats[name], 10, 64) // Raft formats these from numbers
		return value
	}
	if number("last_log_index") < number("last_snapshot_index") {
		return number("last_snapshot_term"), number("last_snapshot_index")
	}
	return number("last_log_term"), number("last_log_index")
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
		return seen.fresh() && seen.Time != 0 && n.keepsUp(n.fsm.current().Index)
	}
	return n.epoch.Load() != nil
}
