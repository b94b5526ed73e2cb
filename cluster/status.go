package cluster

import (
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/peer"
	"throttled/engine/format"
	"throttled/internal/fault"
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
	// CommitWaits is how many calls of this node's clients have waited for a commit.
	CommitWaits int64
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
	_, leader := n.group.raft.LeaderWithID()
	lastTerm, lastIndex := n.lastLogEntry()
	return Status{
		LastLogTerm: lastTerm, LastLogIndex: lastIndex, Differs: n.settings.Differences(n.group.leaderInfo().Settings),
		ElectionTimeout: n.timeouts.Election(), WriteTime: n.directory.Store.WriteTime(),
		ID: n.group.id, ClusterID: n.identity.current().Cluster, LeaderID: string(leader),
		Role: strings.ToLower(n.group.raft.State().String()), Durability: n.settings.Durability, Format: int(n.machine.Position().Format),
		Ready: n.ready(), Voters: len(n.group.voters()), Term: n.group.raft.CurrentTerm(), Applied: n.machine.Position().Index, Lag: n.lag(),
		LeaderChanges: n.leaderChanges.Load(), CommitWaits: n.router.commitWaits.Load(), ClockOffset: n.time.wallClockError(),
		Snapshots: n.compactor.taken.Load(), Snapshotting: n.compactor.running.Load() > 0,
	}
}

// RuleFileStatus says whether this node's rules file is the one in force.
func (n *Node) RuleFileStatus() RuleFileStatus { return n.rules.Status() }

// Members lists the cluster as this node knows it.
func (n *Node) Members() (members []Member) {
	_, leader := n.group.raft.LeaderWithID()
	leading := n.group.leaderInfo().Settings
	for _, m := range n.group.members() {
		role := "voter"
		if m.ID == leader {
			role = "leader"
		} else if m.Suffrage != raft.Voter {
			role = "joining"
		}
		health := n.group.health(m)
		id, address := peer.SplitAddress(m.Address)
		members = append(members, Member{id, address, role, health.Fresh(), health.Release, health.Announce, health.Applied, health.Differences(leading)})
	}
	return members
}

// lastLogEntry returns the term and index that Raft would compare in an election.
func (n *Node) lastLogEntry() (term, index uint64) {
	stats := n.group.raft.Stats()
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
	applied := n.machine.Position().Index
	if leader, ok := n.group.otherLeader(); ok {
		return max(applied, n.group.peers.Health(leader).Applied) - applied
	}
	for _, m := range n.group.members() {
		if health := n.group.health(m); health.Fresh() {
			lag = max(lag, health.Lag)
		} else {
			lag = max(lag, applied-min(applied, health.Applied))
		}
	}
	return lag
}

func (n *Node) ready() bool {
	me, isMember := n.group.member(n.group.id)
	if !isMember || me.Suffrage != raft.Voter || n.stopping.Load() {
		return false
	}
	if leader, ok := n.group.otherLeader(); ok {
		health := n.group.peers.Health(leader)
		return health.Fresh() && health.Time != 0 && n.group.keepsUp(n.machine.Position().Index)
	}
	return n.machine.Serving() != nil
}

// info returns what this node tells its peers of itself.
func (n *Node) info() peer.Info {
	identity := n.identity.current()
	info := peer.Info{
		ID: n.group.id, Cluster: identity.Cluster, Voted: identity.Voted, Address: n.options.Advertise, Announce: n.options.Announce,
		Settings: n.settings, WriteTime: n.directory.Store.WriteTime(), Format: format.Newest, RuleFile: string(n.options.RuleFile.Vote()),
		Applied: n.machine.Position().Index, Wall: fault.Wall().UnixNano(), Stopping: n.stopping.Load(),
		// Raft dials its peers as soon as it is made, which is before group.raft is set.
		Leader: n.transport.Leader(),
	}
	if e := n.machine.Serving(); e != nil {
		info.Time, info.Busy = n.clock.Now(), e.Busy()
	}
	return info
}
