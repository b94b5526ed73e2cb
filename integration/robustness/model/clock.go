package model

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"
)

// clockWindow is the length of the window whose reset_ms tells the time.
const clockWindow = 365 * 24 * time.Hour

// A Clock reads the cluster's time out of replies, and so bounds the time at
// which any other call was decided. Short limits are judged by those bounds.
// Real time alone would need an allowance, because a new leader starts behind
// by the delay of a message and may then catch up at once.
//
// The cluster's time is in turn held to real time, with no allowance: it may
// never go back, and never be ahead by more than the test has itself put it.
// A Clock is safe for concurrent use until Check is called.
type Clock struct {
	// start is the real time from which the times of every Result are counted. The cluster's time is counted from it too.
	start  time.Time
	upsets *Upsets

	mutex    sync.Mutex
	readings []reading
	failure  error

	// floors has, in order of arrival, the latest time that any reply had shown by then.
	// ceilings has, in order of sending, the earliest time that any call from then on was shown.
	floors, ceilings []reading
}

// A reading is the cluster's time, rounded down to a millisecond, with the call that read it.
type reading struct {
	shown time.Duration
	Result
}

// NewClock returns a clock for a run whose results are timed from start.
func NewClock(start time.Time, upsets *Upsets) *Clock { return &Clock{start: start, upsets: upsets} }

// windowStart is a whole second, and so long before the run that the cluster's time is never behind it.
func (c *Clock) windowStart() time.Time { return c.start.Add(-time.Hour).Truncate(time.Second) }

// Read returns a call that shows the cluster's time. Only the first is granted, so the others write nothing.
func (c *Clock) Read() Call {
	text := fmt.Sprintf("CL.TAKE clock fixed-window 1 %v FROM %s", clockWindow, c.windowStart().UTC().Format(time.RFC3339))
	return Call{[][]string{strings.Fields(text)}, c.finish}
}

func (c *Clock) finish(r Result) {
	if !r.Answered() {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	numbers := r.Reply.Ints()
	if len(numbers) != 6 {
		c.failure = fmt.Errorf("%w: the clock's key answered %v", ErrBreach, r.Reply)
		return
	}
	untilReset := time.Duration(numbers[4]) * time.Millisecond
	c.readings = append(c.readings, reading{c.windowStart().Add(clockWindow - untilReset).Sub(c.start), r})
}

// Check returns how many readings it has judged. Every call must have finished.
// It must be called before the checks of the meters and groups that use the clock.
func (c *Clock) Check() (checked int, err error) {
	c.floors, c.ceilings = slices.Clone(c.readings), slices.Clone(c.readings)
	slices.SortFunc(c.floors, func(a, b reading) int { return cmp.Compare(a.Received, b.Received) })
	for i := 1; i < len(c.floors); i++ {
		c.floors[i].shown = max(c.floors[i].shown, c.floors[i-1].shown)
	}
	slices.SortFunc(c.ceilings, func(a, b reading) int { return cmp.Compare(a.Sent, b.Sent) })
	for i := len(c.ceilings) - 2; i >= 0; i-- {
		c.ceilings[i].shown = min(c.ceilings[i].shown, c.ceilings[i+1].shown)
	}
	for _, r := range c.readings {
		if ahead := r.shown - c.mostAt(r.Received); ahead > 0 {
			return 0, fmt.Errorf("%w: at %.4f s, node %d showed a time that is %v ahead", ErrBreach, r.Received.Seconds(), r.Node, ahead)
		}
		if back := c.earliest(r.Result) - r.shown; back > 0 {
			return 0, fmt.Errorf("%w: at %.4f s, node %d showed a time %v before one that was shown earlier", ErrBreach, r.Sent.Seconds(), r.Node, back)
		}
	}
	return len(c.readings), c.failure
}

// mostAt returns the latest that the cluster's time may be at a moment of real time.
func (c *Clock) mostAt(moment time.Duration) time.Duration {
	return moment + c.upsets.gain(span{0, moment})
}

// earliest returns a time of the cluster before which a call cannot have been decided.
func (c *Clock) earliest(r Result) time.Duration {
	before := sort.Search(len(c.floors), func(i int) bool { return c.floors[i].Received >= r.Sent })
	if before == 0 {
		return c.windowStart().Sub(c.start)
	}
	return c.floors[before-1].shown
}

// latest returns a time of the cluster after which a call cannot have been decided.
func (c *Clock) latest(r Result) time.Duration {
	if r.InDoubt() {
		return forever
	}
	next := sort.Search(len(c.ceilings), func(i int) bool { return c.ceilings[i].Sent > r.Received })
	if next == len(c.ceilings) {
		return c.mostAt(r.Received)
	}
	return min(c.mostAt(r.Received), c.ceilings[next].shown+time.Millisecond)
}
