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
	// clockSlack is how far the cluster's time may catch up at once. A leader
	// learns of its peers' clocks by message, so it starts behind by that delay.
	clockSlack = 250 * time.Millisecond
	// meterReach is how many grants in a row are held against the bound.
	meterReach = 16 * meterCount
)

// A Meter presses on one key with a short period, and holds its grants to the
// most that the algorithm allows in any stretch of real time. It is safe for concurrent use.
type Meter struct {
	algorithm algorithm
	// most is the bound for a stretch.
	most   func(time.Duration) int
	upsets *Upsets

	mutex    sync.Mutex
	sent     int
	answered int
	grants   []Result
	failure  error
}

// NewMeters returns one for each algorithm.
func NewMeters(upsets *Upsets) []*Meter {
	refilled := func(d time.Duration) int { return int(d * meterCount / meterPeriod) }
	bucket := func(d time.Duration) int { return meterCount + refilled(d) }
	sliding := func(d time.Duration) int { return meterCount * (int(d/meterPeriod) + 1) }
	// A stretch can catch the end of one window and the start of another.
	windows := func(d time.Duration) int { return sliding(d) + meterCount }
	meters := []*Meter{
		{algorithm: tokenBucket, most: bucket},
		{algorithm: cell, most: bucket},
		{algorithm: leakyBucket, most: func(d time.Duration) int { return 1 + refilled(d) }},
		{algorithm: slidingLog, most: sliding},
		{algorithm: slidingWindow, most: sliding},
		{algorithm: concurrency, most: sliding}, // no lease is released
		{algorithm: fixedWindow, most: windows},
		{algorithm: slidingCounter, most: windows},
	}
	for _, m := range meters {
		m.upsets = upsets
	}
	return meters
}

// Take returns a call for one unit.
func (m *Meter) Take() Call {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.sent++
	text := fmt.Sprintf("CL.TAKE meter:%s %[1]s %d %v LEASE %d", m.algorithm, meterCount, meterPeriod, m.sent)
	if m.algorithm == cell {
		text = fmt.Sprintf("CL.THROTTLE meter:cell %d %d %v", meterCount-1, meterCount, meterPeriod.Seconds())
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
			during := span{first.Sent, last.Received}
			if m.upsets.mayFlush(during) {
				break
			}
			if stretch := last.Received - first.Sent; n+1 > m.most(stretch+m.upsets.gain(during)+clockSlack) {
				return 0, fmt.Errorf("%w: %s at %d in %v granted %d in the %v from %.4f s",
					ErrBreach, m.algorithm, meterCount, meterPeriod, n+1, stretch, first.Sent.Seconds())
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
