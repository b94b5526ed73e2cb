package cluster

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine"
	"throttled/persistence"
)

const (
	// trailingEntries is how many entries a snapshot leaves in the log at least. A node whose log
	// runs past a snapshot that it needs is sent that snapshot for ever (hashicorp/raft#697).
	// That cannot happen here, because a deposed leader has far fewer entries of its own than this.
	trailingEntries = 128

	minLogBytes = 16 << 20
	// comfortableLogBytes is a log that replays in well under a second.
	comfortableLogBytes = 256 << 20
	// catchUpFactor is how many times its usual size the log may grow while a member catches up.
	catchUpFactor = 8
	snapshotRetry = time.Second
)

// compactor takes a snapshot when the log has grown large, so that Raft can delete its start.
// Raft by itself would count entries instead of bytes, and only every few minutes.
type compactor struct {
	group     *group
	machine   *replica.StateMachine
	engine    *engine.Engine
	snapshots *persistence.Snapshots

	// requests has room for one request.
	requests chan struct{}
	// running counts the snapshots that are under way, and taken those that have succeeded.
	running, taken atomic.Int64
}

// request asks for a snapshot, and does not wait for it.
func (c *compactor) request() {
	select {
	case c.requests <- struct{}{}:
	default:
	}
}

// run takes each snapshot that is due or requested, until ctx ends.
func (c *compactor) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.requests:
		case <-time.After(timeout.PollInterval):
			if !c.snapshotDue() {
				continue
			}
		}
		err := c.snapshot().Error()
		if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
			clock.Pause(ctx, snapshotRetry) // Raft has logged the error.
		}
	}
}

// snapshot takes a snapshot, and returns when it is done.
func (c *compactor) snapshot() raft.SnapshotFuture {
	c.running.Add(1)
	defer c.running.Add(-1)
	future := c.group.raft.Snapshot()
	if future.Error() == nil {
		c.taken.Add(1)
	}
	return future
}

// snapshotDue weighs the cost of writing out the engine's state against that of a long log.
func (c *compactor) snapshotDue() bool {
	table := c.engine.Memory()
	limit := max(minLogBytes, min(8*table, comfortableLogBytes), table/2)
	// A member that is restoring one snapshot needs the log from there on, or it would be sent the next.
	if c.group.raft.State() == raft.Leader && slices.ContainsFunc(c.group.members(), func(m raft.Server) bool {
		health := c.group.health(m)
		return health.Fresh() && !c.group.keepsUp(health.Applied)
	}) {
		limit *= catchUpFactor
	}
	return c.machine.LogBytes() > limit || c.snapshots.Unreadable()
}

// firstNeededEntry is where compaction stops, so that a distant member that keeps
// up is not sent a snapshot. Followers leave those entries too, since they may lead next.
func (c *compactor) firstNeededEntry() uint64 {
	needed := uint64(math.MaxUint64)
	for _, health := range c.group.peers.All() {
		if health.Fresh() && c.group.keepsUp(health.Applied) {
			needed = min(needed, health.Applied)
		}
	}
	return needed
}
