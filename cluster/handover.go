package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
)

const (
	// successorPoll is how often a leader that hands over looks at its successor's progress.
	successorPoll = 2 * time.Millisecond
	// laggardPatience is enough to hear again from a voter that has only just caught up.
	laggardPatience = 2 * pollInterval
)

// handOver passes leadership on without failing a call: it commits what is
// decided first, and what comes after is held for the new leader.
//
// Raft refuses entries while it waits for a successor to catch up, and a second
// transfer to a busy one can block it for good. So Raft is asked only once the
// successor has the whole log, and calls are held only once it nearly has.
func (n *Node) handOver(id string) *call.Error {
	candidates := slices.DeleteFunc(n.voters(), func(m raft.Server) bool {
		seen := n.sight(m)
		return string(m.ID) == n.id || id != "" && id != string(m.ID) || !seen.fresh() || seen.Stopping
	})
	if len(candidates) == 0 {
		return call.Invalidf("there is no such voter that answers and could take over")
	}
	slices.SortFunc(candidates, func(a, b raft.Server) int { return cmp.Compare(n.sight(a).lag, n.sight(b).lag) })
	successor, failure := n.awaitSuccessor(candidates)
	if failure != nil {
		return failure
	}
	if !n.leading.TryLock() { // an epoch is being opened, which may take any time
		return errNotLeading
	}
	defer n.leading.Unlock()
	if e := n.epoch.Load(); e != nil {
		e.drain()
	}
	if _, failure := n.awaitSuccessor([]raft.Server{successor}); failure != nil {
		return failure
	}
	failure = changeOutcome(n.raft.LeadershipTransferToServer(successor.ID, successor.Address))
	if failure != nil && n.raft.State() == raft.Leader {
		return failure
	}
	n.untilLeader(func() outcome {
		leader, known := n.otherLeader()
		if !known {
			return notApplied
		}
		if leader == successor.Address { // Raft gives up on a slow election that the successor still wins
			failure = nil
		}
		return answered
	})
	return failure
}

// awaitSuccessor returns the first candidate to have stored the log as it is now, and to keep up with applying it.
func (n *Node) awaitSuccessor(candidates []raft.Server) (raft.Server, *call.Error) {
	term, last := n.raft.CurrentTerm(), n.raft.LastIndex()
	for began, patience := uptime(), laggardPatience; uptime()-began < patience; {
		for _, m := range candidates {
			if !n.keepsUp(n.sight(m).Applied) {
				continue
			}
			if n.transport.progress.holds(m.ID, term, last) {
				return m, nil
			}
			patience = n.timeouts.successor()
		}
		if n.raft.State() != raft.Leader || !pause(n.ctx, successorPoll) {
			return raft.Server{}, errNotLeading
		}
	}
	return raft.Server{}, call.Invalidf("voter %s is still catching up, so the leader has not changed: try again when it is ready", candidates[0].ID)
}
