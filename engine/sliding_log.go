package engine

import "throttled/engine/internal/wide"

// slidingLog remembers when each unit will be forgotten. It is the sliding
// window too, which rounds those moments up to a slice and so has few of them.
type slidingLog struct{}

// forgetsAt returns when a unit that is granted at t is forgotten.
func (slidingLog) forgetsAt(l *Limit, t int64) int64 {
	if l.algorithm == SlidingWindow {
		into := floorMod(t, l.period)
		slice := wide.Mul(into, l.size).Floor(l.period)
		t += wide.Mul(slice+1, l.period).Ceil(l.size) - into
	}
	return t + l.period
}

func (slidingLog) settle(*state, *Limit) *Error { return nil }

func (g slidingLog) wait(s *state, cost, earliest, _ int64) int64 {
	if excess := cost - g.remaining(s); excess > 0 {
		return max(earliest, s.log.freedAt(excess)-s.now)
	}
	return earliest
}

func (g slidingLog) charge(s *state, cost int64) (int64, *Error) {
	return 0, s.remember(g.forgetsAt(s.limit, s.now), cost)
}

// remember adds units to the state's timeline.
func (s *state) remember(until, units int64) *Error {
	if s.log.stored()+units > maxUsage {
		return errUsage
	}
	s.log.add(mark{at: until, units: units})
	s.until = s.log.last()
	return nil
}

func (g slidingLog) refund(s *state, n, age int64) {
	if age == Ageless {
		s.log.takeNewest(n)
	} else if from := g.forgetsAt(s.limit, s.now-age); from > s.now {
		s.log.take(from, n)
	}
	s.until = s.log.last()
}

func (slidingLog) remaining(s *state) int64 { return s.limit.count - s.log.total }
