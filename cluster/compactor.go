package cluster

import (
	"errors"
	"io"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
)

const (
	// trailingEntries is the least that a snapshot leaves of the log. A deposed leader has
	// only a few entries of its own, so a node that needs a snapshot never has a
	// log that runs past it, which would be sent it for ever (hashicorp/raft#697).
	trailingEntries = 128

	minLogBytes = 16 << 20
	// comfortableLogBytes is a log that replays in well under a second.
	comfortableLogBytes = 256 << 20
	// catchUpFactor is how many times its usual size the log may grow while a member catches up.
	catchUpFactor = 8
	snapshotRetry = time.Second
)

// compactor takes snapshots by the size of the log. Raft would count entries, every few minutes.
type compactor struct {
	requests chan struct{}
	running  atomic.Int64
	taken    atomic.Int64
}

// StartSnapshot asks for a snapshot, whatever the size of the log.
func (n *Node) StartSnapshot() { nudge(n.compactor.requests) }

func (n *Node) compact() {
	for {
		select {
		case <-n.ctx.Done():
			return
		case <-n.compactor.requests:
		case <-time.After(pollInterval):
			if !n.snapshotDue() {
				continue
			}
		}
		if err := n.snapshot().Error(); err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			pause(n.ctx, snapshotRetry) // Raft has logged why
		}
	}
}

// snapshot returns when the snapshot is done.
func (n *Node) snapshot() raft.SnapshotFuture {
	n.compactor.running.Add(1)
	defer n.compactor.running.Add(-1)
	future := n.raft.Snapshot()
	if future.Error() == nil {
		n.compactor.taken.Add(1)
	}
	return future
}

// snapshotDue weighs the cost of writing the table out against that of a long log.
func (n *Node) snapshotDue() bool {
	table := n.options.Engine.Memory()
	limit := max(minLogBytes, min(8*table, comfortableLogBytes), table/2)
	// A member that is restoring one snapshot needs the log from there on, or it would be sent the next.
	if n.raft.State() == raft.Leader && slices.ContainsFunc(n.members(), func(m raft.Server) bool {
		seen := n.sight(m)
		return seen.fresh() && !n.keepsUp(seen.Applied)
	}) {
		limit *= catchUpFactor
	}
	return n.fsm.logBytes.Load() > limit || n.directory.Snapshots.Unreadable()
}

// firstNeededEntry is where compaction stops, so that a distant member that keeps
// up is not sent a snapshot. Followers leave those entries too, since they may lead next.
func (n *Node) firstNeededEntry() uint64 {
	needed := uint64(math.MaxUint64)
	for _, seen := range n.peers.all() {
		if seen.fresh() && n.keepsUp(seen.Applied) {
			needed = min(needed, seen.Applied)
		}
	}
	return needed
}

var errBehind = &call.Error{Code: call.TryAgain, Text: "this node is behind the leader: take the backup from another"}

// Backup returns a snapshot with every change that was acknowledged before the call.
func (n *Node) Backup() (io.ReadCloser, *call.Error) {
	leader, failure := n.askLeader(hello{Purpose: forBarrier})
	if failure != nil {
		return nil, errNotLeading
	}
	if n.untilLeader(func() outcome {
		if n.fsm.current().Index < leader.Applied {
			return notApplied
		}
		return answered
	}) != answered {
		return nil, errBehind
	}
	future := n.snapshot()
	err := future.Error()
	var content io.ReadCloser
	if err == nil {
		_, content, err = future.Open()
	}
	if err != nil {
		return nil, &call.Error{Code: call.TryAgain, Text: "cannot take a snapshot: " + err.Error()}
	}
	return content, nil
}
