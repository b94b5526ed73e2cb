package replica

import (
	"sync/atomic"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/engine"
	"throttled/internal/fault"
)

const (
	// LeaderPause is how long a new leader waits, by its monotonic clock, before it serves.
	// An entry that commits shows that no other leader had been elected when it was cut.
	// So no other leader serves for leaseTime after the cut. That is the leader's lease,
	// during which it may answer from memory.
	LeaderPause = 100 * time.Millisecond
	leaseTime   = LeaderPause - 5*time.Millisecond // The margin allows for clocks that drift.

	// horizonLead is how far an entry's horizon is ahead of its time. It covers
	// every short-lived write that is made under the lease which the entry gives.
	horizonLead = int64(leaseTime) + engine.ShortLife
)

// instant is a reading of both of the host's clocks.
type instant struct {
	uptime time.Duration
	wall   int64
}

func readClocks() instant { return instant{clock.Uptime(), fault.Wall().UnixNano()} }

// lease is the moment at which the last committed change was cut. It is safe for concurrent use.
type lease struct{ uptime, wall atomic.Int64 }

func (l *lease) start(cutAt instant) {
	l.uptime.Store(int64(cutAt.uptime))
	l.wall.Store(cutAt.wall)
}

// age returns how old the lease is by whichever clock has moved more. A host that is
// suspended may stop its monotonic clock, and then only the wall clock shows the gap.
func (l *lease) age(now instant) time.Duration {
	return max(now.uptime-time.Duration(l.uptime.Load()), time.Duration(now.wall-l.wall.Load()).Abs())
}
