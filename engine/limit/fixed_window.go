package limit

// fixedWindow counts the units that are used in a window, in counters[0]. The window ends at until.
// counters[1] is the length in seconds of a calendar window, which a later
// call in another zone could not work out.
type fixedWindow struct{}

func (fixedWindow) settle(*State, *Limit) error { return nil }

func (f fixedWindow) wait(s *State, cost, earliest, _ int64) int64 {
	if cost <= f.remaining(s) {
		return earliest
	}
	return max(earliest, s.until-s.now)
}

func (fixedWindow) charge(s *State, cost int64) (int64, error) {
	if s.until == 0 {
		var start int64
		start, s.until = windowAt(s.limit, s.now)
		if s.limit.calendar != noCalendar {
			s.counters[1] = (s.until - start) / second
		}
	}
	return 0, addUsage(&s.counters[0], cost)
}

func (fixedWindow) refund(s *State, n, age int64) {
	start := s.until - s.limit.period
	if s.limit.calendar != noCalendar {
		start = s.until - s.counters[1]*second
	}
	if age == Ageless || s.now-age >= start {
		s.counters[0] = max(0, s.counters[0]-n)
	}
}

func (fixedWindow) remaining(s *State) int64 { return s.limit.count - s.counters[0] }
