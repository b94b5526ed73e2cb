package engine

import "throttled/engine/internal/wide"

// state is what one limit remembers about one key, unpacked for one call.
type state struct {
	limit *Limit
	now   int64
	// until is the moment from which nothing is used.
	until int64
	// lockedUntil is the end of a PENALTY.
	lockedUntil int64
	// counters mean what the algorithm says.
	counters [2]int64
	// changed says that the state has to be stored.
	changed bool

	// debt is a bucket's until and counter, as one number.
	debt   wide.Uint
	warmth warmth
	log    timeline
	lease  lease
}

// A state is stored as its limit's code, its counters, its timeline and then,
// only if it has a lock or warmth, until, lockedUntil and that warmth.
// Otherwise until is the expiry that the state is filed under. plain_packed.go knows this layout too.

// reset makes s a state that has never been used. It leaves alone what the
// algorithm will not look at.
func (s *state) reset(limit *Limit, now int64) {
	s.limit, s.now, s.changed = limit, now, false
	s.until, s.lockedUntil = 0, 0
	// One by one: a tuple of these would be copied through the stack.
	s.counters = [2]int64{}
	s.debt = wide.Uint{}
	s.warmth = warmth{}
	if limit.spec.logged {
		s.log.reset(now)
	}
}

// load fills a reset state from what follows the limit's code, and settles it.
func (s *state) load(usage []byte, expires int64, old *Limit) *Error {
	spec := old.spec
	r := reader{rest: usage}
	for i := range spec.counters {
		s.counters[i] = r.uvarint()
	}
	if spec.logged {
		s.log.decode(&r)
	}
	s.until = expires
	if len(r.rest) > 0 {
		s.until, s.lockedUntil = r.int64(), r.int64()
		if old.warmup != 0 {
			s.warmth.decode(&r, s.limit.warmup)
		}
	}
	if s.until <= s.now {
		s.until, s.counters = 0, [2]int64{}
	}
	return spec.step.settle(s, old)
}

// expires returns the moment from which the state equals a fresh one.
func (s *state) expires() int64 { return max(s.until, s.lockedUntil, s.warmth.coldAt()) }

func (s *state) appendTo(dst []byte) []byte {
	l := s.limit
	spec := l.spec
	dst = l.appendCode(dst)
	for _, n := range s.counters[:spec.counters] {
		dst = appendPadded(dst, n, l.count)
	}
	if spec.logged {
		dst = s.log.appendTo(dst, l.algorithm == SlidingLog)
	}
	if s.locked() || l.warmup != 0 {
		dst = appendInt64(appendInt64(dst, s.until), s.lockedUntil)
		if l.warmup != 0 {
			dst = s.warmth.appendTo(dst)
		}
	}
	return dst
}

func (s *state) locked() bool { return s.lockedUntil > s.now }

func (s *state) step() step { return s.limit.spec.step }

// remaining returns the largest cost that would pass now.
func (s *state) remaining() int64 {
	if s.locked() {
		return 0
	}
	return max(0, s.step().remaining(s))
}

// resetIn returns the time until the limit is as if unused.
func (s *state) resetIn() int64 { return max(0, s.expires()-s.now) }

// addUsage adds cost to a counter of used units, within the bound on those.
func addUsage(used *int64, cost int64) *Error {
	if *used += cost; *used > maxUsage {
		return errUsage
	}
	return nil
}
