//go:build faults

package fault

import (
	"sync"
	"time"
)

// driftingClock keeps what the monotonic clock has gained, so that a change of
// its rate never makes it jump.
type driftingClock struct {
	mutex sync.Mutex
	// drift has been in force since changedAt, when the clock was ahead by gained.
	drift     float64
	changedAt time.Time
	gained    time.Duration
}

var monotonic driftingClock

func (c *driftingClock) gainedAt(now time.Time) time.Duration {
	return c.gained + time.Duration(c.drift*float64(now.Sub(c.changedAt)))
}

func (c *driftingClock) setDrift(drift float64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	now := time.Now()
	c.gained, c.changedAt, c.drift = c.gainedAt(now), now, drift
}

// Since reads the monotonic clock, at the rate that the script gives it. The
// start must be that of the process, since all drift so far is added.
func Since(start time.Time) time.Duration {
	monotonic.mutex.Lock()
	defer monotonic.mutex.Unlock()
	now := time.Now()
	return now.Sub(start) + monotonic.gainedAt(now)
}
