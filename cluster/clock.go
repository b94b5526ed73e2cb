package cluster

import (
	"sync/atomic"
	"time"

	"throttled/internal/fault"
)

var processStart = time.Now()

// uptime reads the monotonic clock.
func uptime() time.Duration { return fault.Since(processStart) }

// clock is the time that limits run on, in nanoseconds since 1970. It runs at
// the pace of the monotonic clock, so it never stands still, and on a leader
// it only ever jumps forward. The zero value is not set yet.
type clock struct {
	// offset is the time less the uptime.
	offset atomic.Int64
	// settledAt is the uptime at which the clock was last the cluster's. It is guarded by fsm.applying.
	settledAt time.Duration
}

func (c *clock) now() int64 { return c.offset.Load() + int64(uptime()) }

// offsetOf turns a time that has just been read into an offset that is, if anything, behind it.
func offsetOf(reading int64) int64 { return reading - int64(uptime()) }

func wallOffset() int64 { return offsetOf(fault.Wall().UnixNano()) }

// advance jumps forward to an offset.
func (c *clock) advance(offset int64) {
	for {
		old := c.offset.Load()
		if offset <= old || c.offset.CompareAndSwap(old, offset) {
			return
		}
	}
}

// maxDrift is one part in how many that two monotonic clocks may differ by.
const maxDrift = 20

// follow keeps a follower's clock with the leader's, given a reading of that.
// The reading may be old, as that of an entry that is applied late is. So one
// that is behind only takes back what a fast clock could have gained.
func (c *clock) follow(leaderTime int64) {
	c.offset.Store(max(offsetOf(leaderTime), c.offset.Load()-c.possibleGain()))
}

// discount takes back what a fast clock could have gained since it last heard
// from a leader. A new leader does this before it looks at the wall clocks, which
// give back whatever time has really passed.
func (c *clock) discount() { c.offset.Add(-c.possibleGain()) }

// settle accepts the clock as it is. A leader's clock is the cluster's, so it has gained nothing.
func (c *clock) settle() { c.settledAt = uptime() }

// possibleGain returns how much the clock may have gained since it was last settled, and settles it.
func (c *clock) possibleGain() int64 {
	before := c.settledAt
	c.settle()
	return int64((c.settledAt - before) / maxDrift)
}
