package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

const (
	// successorPoll is how often a leader that hands over looks at its successor's progress.
	successorPoll = 2 * time.Millisecond
	// catchUpWait is enough to hear again from a voter that has only just caught up.
	catchUpWait = 2 * timeout.PollInterval
)

// handover moves the leadership from this node to another.
type handover struct {
	ctx     context.Context
	group   *group
	machine *replica.StateMachine
	locks   *leaderLocks
	retry   *retrier
	// followerHolds reports whether a follower has stored this node's log up to an index.
	followerHolds func(id raft.ServerID, term, index uint64) bool
}

// to passes the leadership to a voter, or to any that is fit if id is empty. It fails no call: it
// first commits what has been decided, and later calls are held for the new leader.
//
// Raft refuses entries while it waits for a successor to catch up, and a second
// transfer to a busy one can block it for good. So Raft is asked only once the
// successor has the whole log, and calls are held only once it nearly has.
func (h *handover) to(id string) *call.Error {
	candidates := slices.DeleteFunc(h.group.voters(), func(m raft.Server) bool {
		health := h.group.health(m)
		return string(m.ID) == h.group.id || id != "" && id != string(m.ID) || !health.Fresh() || health.Stopping
	})
	if len(candidates) == 0 {
		return call.Invalidf("there is no such voter that answers and could take over")
	}
	slices.SortFunc(candidates, func(a, b raft.Server) int { return cmp.Compare(h.group.health(a).Lag, h.group.health(b).Lag) })
	successor, failure := h.awaitSuccessor(candidates)
	if failure != nil {
		return failure
	}
	if !h.locks.epoch.TryLock() {
		// An epoch is being opened, which may take any time.
		return errNotLeading
	}
	defer h.locks.epoch.Unlock()
	if e := h.machine.Serving(); e != nil {
		e.Drain()
	}
	if _, failure := h.awaitSuccessor([]raft.Server{successor}); failure != nil {
		return failure
	}
	failure = changeOutcome(h.group.raft.LeadershipTransferToServer(successor.ID, successor.Address))
	if failure != nil && h.group.raft.State() == raft.Leader {
		return failure
	}
	h.retry.untilApplied(func() replica.Outcome {
		leader, known := h.group.otherLeader()
		if !known {
			return replica.NotApplied
		}
		if leader == successor.Address {
			// Raft may give up on a slow election that the successor still wins.
			failure = nil
		}
		return replica.Answered
	})
	return failure
}

// awaitSuccessor returns the first candidate to have stored the log as it is now, and to keep up with applying it.
func (h *handover) awaitSuccessor(candidates []raft.Server) (raft.Server, *call.Error) {
	term, last := h.group.raft.CurrentTerm(), h.group.raft.LastIndex()
	for began, wait := clock.Uptime(), catchUpWait; clock.Uptime()-began < wait; {
		for _, m := range candidates {
			if !h.group.keepsUp(h.group.health(m).Applied) {
				continue
			}
			if h.followerHolds(m.ID, term, last) {
				return m, nil
			}
			wait = h.group.timeouts.Successor()
		}
		if h.group.raft.State() != raft.Leader || !clock.Pause(h.ctx, successorPoll) {
			return raft.Server{}, errNotLeading
		}
	}
	return raft.Server{}, call.Invalidf("voter %s is still catching up, so the leader has not changed: try again when it is ready", candidates[0].ID)
}
