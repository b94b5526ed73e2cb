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
// the pace of the monotonic clock, so it never stands still, and it only ever
// jumps forward. The zero value is not set yet.
type clock struct {
	// offset is the time less the uptime.
	offset atomic.Int64
	// followedAt is the uptime of the last follow.
	followedAt time.Duration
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
const maxDrift = 2000

// follow keeps a follower's clock with the leader's, given an entry's time.
// An entry may be applied long after it was made, so one that is behind only
// takes back what a fast crystal could have gained.
func (c *clock) follow(leaderTime int64) {
	elapsed := uptime() - c.followedAt
	c.followedAt += elapsed
	c.offset.Store(max(offsetOf(leaderTime), c.offset.Load()-int64(elapsed/maxDrift)))
}
