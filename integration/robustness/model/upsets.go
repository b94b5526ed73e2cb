package model

import (
	"math"
	"slices"
	"sync"
	"time"
)

// MaxDrift is the most by which a monotonic clock is made to run fast or slow.
const MaxDrift = 0.04

const forever time.Duration = math.MaxInt64

// span is a stretch of the clock that Result's times are read from.
type span struct{ from, to time.Duration }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }

// Upsets records what was done to the whole cluster that rightly changes the
// answers about every key. The zero value has none. It is safe for concurrent use.
type Upsets struct {
	mutex sync.Mutex
	// flushing are the spans in which FLUSHALL was sent until it was answered, and flushes its tries that may have been applied.
	flushing []span
	flushes  []Result
	drifting []span
	jumps    []jump
}

// A jump is a step forward of a majority's wall clocks, which the cluster's time follows at some moment of a span.
type jump struct {
	span
	by time.Duration
}

// Flush returns one try at FLUSHALL, which is sent no earlier than now. Tries
// must follow each other until one is answered, and none may be held up past that.
func (u *Upsets) Flush(now time.Duration) Call {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if len(u.flushing) == 0 || u.flushing[len(u.flushing)-1].to != forever {
		u.flushing = append(u.flushing, span{now, forever})
	}
	return Call{[][]string{{command{verb: flush}.String()}}, func(r Result) {
		u.mutex.Lock()
		defer u.mutex.Unlock()
		if !r.Refused() {
			u.flushes = append(u.flushes, r)
		}
		if r.Answered() {
			u.flushing[len(u.flushing)-1].to = r.Received
		}
	}}
}

// Drifted records that some monotonic clock ran at a wrong rate between two moments.
func (u *Upsets) Drifted(from, to time.Duration) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.drifting = append(u.drifting, span{from, to})
}

// Jumped records that the wall clocks of a majority were put forward, and that the cluster's time followed between two moments.
func (u *Upsets) Jumped(from, to, by time.Duration) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	u.jumps = append(u.jumps, jump{span{from, to}, by})
}

// mayFlush reports whether a flush may have been applied within a span.
func (u *Upsets) mayFlush(during span) bool {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	return slices.ContainsFunc(u.flushing, during.overlaps)
}

// flushesSince returns the tries that may have been applied after a moment.
func (u *Upsets) flushesSince(moment time.Duration) []Result {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	i := slices.IndexFunc(u.flushing, span{moment, forever}.overlaps)
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(u.flushes), func(r Result) bool { return r.Sent < u.flushing[i].from })
}

// gain returns the most that drift and jumps can have added to the cluster's time within a span.
func (u *Upsets) gain(during span) (gained time.Duration) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for _, drift := range u.drifting {
		gained += time.Duration(MaxDrift * float64(max(0, min(drift.to, during.to)-max(drift.from, during.from))))
	}
	for _, j := range u.jumps {
		if j.overlaps(during) {
			gained += j.by
		}
	}
	return gained
}
