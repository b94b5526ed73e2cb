// Package clock owns a node's two clocks: the uptime, on which every wait is measured, and the
// cluster's time, on which limits run. It knows nothing of Raft or of peers. Its callers decide
// which readings to trust.
package clock

import (
	"sync/atomic"
	"time"

	"throttled/internal/fault"
)

var processStart = time.Now()

// Uptime reads the monotonic clock.
func Uptime() time.Duration { return fault.Since(processStart) }

// Clock is the time that limits run on, in nanoseconds since 1970. It runs at the pace of the
// monotonic clock, so it never stands still, and on a leader it only ever jumps forward. The zero
// value has not been set yet.
//
// Now, At, Offset and Advance are safe for concurrent use. The caller must not run two of Follow,
// Discount and Settle at once.
type Clock struct {
	// offset is the time minus the uptime.
	offset atomic.Int64
	// settledAt is the uptime at which the clock was last the cluster's. Only Follow, Discount and Settle use it.
	settledAt time.Duration
}

// Now returns the time.
func (c *Clock) Now() int64 { return c.At(Uptime()) }

// At returns the time for an uptime that has just been read.
func (c *Clock) At(uptime time.Duration) int64 { return c.offset.Load() + int64(uptime) }

// OffsetOf converts a time that has just been read into an offset from the uptime. Any delay since
// the reading makes the offset too small, never too large.
func OffsetOf(reading int64) int64 { return reading - int64(Uptime()) }

// WallOffset returns the offset at which a Clock would agree with this host's wall clock.
func WallOffset() int64 { return OffsetOf(fault.Wall().UnixNano()) }

// Advance moves the clock forward to an offset. It does nothing if the clock is already past it.
func (c *Clock) Advance(offset int64) {
	for {
		old := c.offset.Load()
		if offset <= old || c.offset.CompareAndSwap(old, offset) {
			return
		}
	}
}

// maxDrift bounds how much the rates of two monotonic clocks may differ: by one part in maxDrift.
const maxDrift = 20

// Follow keeps a follower's clock in step with a reading of the leader's. The reading may be old,
// for example if it comes from an entry that is applied late. So a reading that is behind this
// clock sets it back by no more than a fast clock could have gained.
func (c *Clock) Follow(leaderTime int64) {
	c.offset.Store(max(OffsetOf(leaderTime), c.offset.Load()-c.possibleGain()))
}

// Discount sets the clock back by what a fast clock could have gained since it last heard from a
// leader. A new leader does this before it consults the wall clocks, which give back whatever time
// has really passed.
func (c *Clock) Discount() { c.offset.Add(-c.possibleGain()) }

// Settle accepts the clock as it is. A leader's clock is the cluster's, so it has gained nothing.
func (c *Clock) Settle() { c.settledAt = Uptime() }

// possibleGain returns how much the clock may have gained since it was last settled, and settles it.
func (c *Clock) possibleGain() int64 {
	before := c.settledAt
	c.Settle()
	return int64((c.settledAt - before) / maxDrift)
}

// Offset returns the time minus the uptime.
func (c *Clock) Offset() int64 { return c.offset.Load() }

// ResetUptime makes the uptime count from now, until restore is called. It is for package clocktest.
func ResetUptime() (restore func()) {
	start := processStart
	processStart = time.Now()
	return func() { processStart = start }
}
