package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	meterCount  = 6
	meterPeriod = 2 * time.Second
	// shortMeterPeriod lets a leader answer a grant before it is committed.
	shortMeterPeriod = time.Second
	// clockSlack is how far the cluster's time may catch up at once. A leader
	// learns of its peers' clocks by message, so it starts behind by that delay.
	clockSlack = 250 * time.Millisecond
	// meterReach is how many grants in a row are held against the bound.
	meterReach = 16 * meterCount
)

// A Meter presses on one key with a short period, and holds its grants to the
// most that the algorithm allows in any stretch of time. It is safe for concurrent use.
type Meter struct {
	algorithm algorithm
	period    time.Duration
	// longest returns the most time that can have passed for the cluster from one call to another.
	longest func(first, last Result) time.Duration
	upsets  *Upsets

	mutex    sync.Mutex
	sent     int
	answered int
	grants   []Result
	failure  error
}

// NewMeters returns one for each algorithm. They are judged by real time, with clockSlack.
func NewMeters(upsets *Upsets) []*Meter {
	return newMeters(meterPeriod, upsets, func(first, last Result) time.Duration {
		return last.Received - first.Sent + upsets.gain(span{first.Sent, last.Received}) + clockSlack
	})
}

// NewShortMeters returns one for each algorithm, all with short-lived grants. They are judged by the clock, with no slack.
func NewShortMeters(clock *Clock) []*Meter {
	meters := newMeters(shortMeterPeriod, clock.upsets, func(first, last Result) time.Duration {
		return clock.latest(last) - clock.earliest(first)
	})
	for _, m := range meters {
		if m.algorithm == slidingCounter { // It remembers a grant for two periods.
			m.period /= 2
		}
	}
	return meters
}

func newMeters(period time.Duration, upsets *Upsets, longest func(first, last Result) time.Duration) (meters []*Meter) {
	for _, a := range []algorithm{tokenBucket, cell, leakyBucket, slidingLog, slidingWindow, concurrency, fixedWindow, slidingCounter} {
		meters = append(meters, &Meter{algorithm: a, period: period, longest: longest, upsets: upsets})
	}
	return meters
}

// most returns how many grants the algorithm allows in a stretch of time.
func (m *Meter) most(stretch time.Duration) int {
	refilled, periods := int(stretch*meterCount/m.period), int(stretch/m.period)
	switch m.algorithm {
	case tokenBucket, cell:
		return meterCount + refilled
	case leakyBucket:
		return 1 + refilled
	case fixedWindow, slidingCounter: // A stretch can catch the end of one window and the start of another.
		return meterCount * (periods + 2)
	}
	return meterCount * (periods + 1) // This holds for leases too, since none is released.
}

// Take returns a call for one unit.
func (m *Meter) Take() Call {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.sent++
	text := fmt.Sprintf("CL.TAKE meter:%s:%v %[1]s %[3]d %[2]v LEASE %[4]d", m.algorithm, m.period, meterCount, m.sent)
	if m.algorithm == cell {
		text = fmt.Sprintf("CL.THROTTLE meter:cell:%v %d %d %v", m.period, meterCount-1, meterCount, m.period.Seconds())
	}
	return Call{[][]string{strings.Fields(text)}, m.finish}
}

func (m *Meter) finish(r Result) {
	if !r.Answered() {
		return
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.answered++
	if numbers := r.Reply.Ints(); len(numbers) < 5 {
		m.failure = fmt.Errorf("%w: %s answered %v", ErrBreach, m.algorithm, r.Reply)
	} else if numbers[0] == 0 {
		m.grants = append(m.grants, r)
	}
}

// Check returns how many answers it has judged. Every call must have finished.
func (m *Meter) Check() (checked int, err error) {
	slices.SortFunc(m.grants, func(a, b Result) int { return cmp.Compare(a.Sent, b.Sent) })
	for i, first := range m.grants {
		// These were all decided after first was sent, and each before it was received.
		later := slices.Clone(m.grants[i:min(i+meterReach, len(m.grants))])
		slices.SortFunc(later, func(a, b Result) int { return cmp.Compare(a.Received, b.Received) })
		for n, last := range later {
			if m.upsets.mayFlush(span{first.Sent, last.Received}) {
				break
			}
			if n+1 > m.most(m.longest(first, last)) {
				return 0, fmt.Errorf("%w: %s at %d in %v granted %d in the %v from %.4f s",
					ErrBreach, m.algorithm, meterCount, m.period, n+1, last.Received-first.Sent, first.Sent.Seconds())
			}
		}
	}
	return m.answered, m.failure
}

// GrantedSince reports whether a call sent after that moment has been granted.
func (m *Meter) GrantedSince(moment time.Duration) bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.ContainsFunc(m.grants, func(r Result) bool { return r.Sent > moment })
}
