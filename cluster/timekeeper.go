package cluster

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/quorum"
	"throttled/cluster/internal/replica"
)

// timekeeper compares the cluster's time with the wall clocks of its nodes.
type timekeeper struct {
	clock   *clock.Clock
	group   *group
	machine *replica.StateMachine
}

// sync moves the leader's clock forward to the time that a majority's wall clocks have reached. A
// minority of fast clocks therefore cannot refill any limit early. It reports whether it has heard
// from a majority.
func (k *timekeeper) sync() bool {
	var offsets []int64
	voters := k.group.voters()
	for _, voter := range voters {
		if health := k.group.health(voter); health.Fresh() {
			offsets = append(offsets, health.WallOffset)
		}
	}
	heard := len(offsets) >= quorum.Size(len(voters))
	if heard {
		slices.Sort(offsets)
		k.clock.Advance(offsets[len(offsets)-quorum.Size(len(voters))])
	}
	return heard
}

// wallClockError returns how far this node's wall clock is ahead of the cluster's time.
func (k *timekeeper) wallClockError() time.Duration {
	// A follower's own clock is as old as the last entry, and an idle cluster writes none.
	if leader, ok := k.group.otherLeader(); ok {
		health := k.group.peers.Health(leader)
		if !health.Fresh() || health.Time == 0 {
			return 0
		}
		return time.Duration(clock.WallOffset() - (health.WallOffset + health.Time - health.Wall))
	}
	if k.machine.Serving() == nil {
		return 0
	}
	return time.Duration(clock.WallOffset() - k.clock.Offset())
}

// observe takes the time from a peer's answer to a health check, if that peer is the leader.
func (k *timekeeper) observe(from raft.ServerAddress, info peer.Info) {
	if leader, _ := k.group.otherLeader(); leader == from && info.Time != 0 {
		k.machine.FollowTime(info.Time)
	}
}
