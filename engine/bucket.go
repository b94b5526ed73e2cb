package engine

import "throttled/engine/internal/wide"

// bucket is the token bucket and the leaky bucket, which differ only in when
// a call may go.
//
// Both keep a debt, in which a unit weighs period and each nanosecond repays
// count, so no rate needs a fraction. It is stored as the moment when it will
// be repaid, and counters[0]: by how much that moment, being whole, overshoots.
type bucket struct{}

func (bucket) settle(s *state, old *Limit) *Error {
	if s.until == 0 {
		return nil
	}
	s.debt = old.debtOf(s.until-s.now, s.counters[0])
	if old == s.limit {
		return nil
	}
	s.carryWarmthFrom(old)
	units, part := s.debt.Div(old.period)
	// A part of a unit is rounded up, so that switching periods makes no quota.
	part = wide.Mul(part, s.limit.period).Ceil(old.period)
	return s.setDebt(wide.Mul(units, s.limit.period).Add(wide.From(part)))
}

// debtOf returns the debt that is repaid in ns, less an overshoot.
func (l *Limit) debtOf(ns, overshoot int64) wide.Uint {
	return wide.Mul(ns, l.count).Sub(wide.From(overshoot))
}

// repayment is the inverse of debtOf.
func (l *Limit) repayment(debt wide.Uint) (ns, overshoot int64) {
	ns, rest := debt.Div(l.count)
	if rest != 0 {
		return ns + 1, l.count - rest
	}
	return ns, 0
}

func (s *state) setDebt(debt wide.Uint) *Error {
	ns, overshoot := s.limit.repayment(debt)
	if ns > maxDebt {
		return errDebt
	}
	s.debt, s.until, s.counters[0] = debt, s.now+ns, overshoot
	return nil
}

// gauge is a bucket's numbers at one degree of warmth.
type gauge struct{ weight, capacity int64 }

func (l *Limit) fullGauge() gauge { return gauge{l.period, l.capacity} }

// excess returns the part of a debt that has to be repaid before cost fits.
// A cost that is more than a cold bucket holds fits once the bucket is full.
// Otherwise it could never pass, although it is within BURST.
func (g gauge) excess(debt wide.Uint, cost int64) wide.Uint {
	return debt.Sub(wide.Mul(max(0, g.capacity-cost), g.weight))
}

func (g gauge) charged(debt wide.Uint, cost int64) wide.Uint {
	return debt.Add(wide.Mul(cost, g.weight))
}

func (g gauge) remaining(debt wide.Uint) int64 { return g.capacity - debt.Ceil(g.weight) }

func (s *state) gauge() gauge {
	if s.limit.warmup == 0 {
		return s.limit.fullGauge()
	}
	return s.warmGauge()
}

// fitsIn returns the time until the bucket has room for cost.
func (s *state) fitsIn(g gauge, cost int64) int64 {
	return g.excess(s.debt, cost).Ceil(s.limit.count)
}

// goesIn returns the time until a call for cost may go.
func (s *state) goesIn(g gauge, cost int64) int64 {
	if s.limit.algorithm == LeakyBucket {
		return max(0, s.until-s.now)
	}
	return s.fitsIn(g, cost)
}

// bookableIn returns the time until a call for cost may go within slack.
func (s *state) bookableIn(g gauge, cost, slack int64) int64 {
	wait := s.goesIn(g, cost) - slack
	if s.limit.algorithm == LeakyBucket && s.limit.size != 0 {
		wait = max(wait, s.fitsIn(g, cost))
	}
	return wait
}

func (bucket) wait(s *state, cost, earliest, slack int64) int64 {
	if s.limit.warmup != 0 {
		return s.waitWhileWarming(cost, earliest, slack)
	}
	return max(earliest, s.bookableIn(s.gauge(), cost, slack))
}

func (bucket) charge(s *state, cost int64) (int64, *Error) {
	g := s.gauge()
	delay := s.goesIn(g, cost)
	if s.limit.warmup != 0 {
		return delay, s.chargeWhileWarming(cost, delay)
	}
	return delay, s.setDebt(g.charged(s.debt, cost))
}

func (bucket) refund(s *state, n, _ int64) {
	if s.limit.algorithm == LeakyBucket {
		return // What it let in has a place in time, which later calls count on.
	}
	debt := s.debt.Sub(wide.Mul(n, s.gauge().weight))
	if s.limit.warmup != 0 {
		debt = s.refundWhileWarming(n, debt)
	}
	_ = s.setDebt(debt) // A smaller debt is within bounds.
}

func (bucket) remaining(s *state) int64 { return s.gauge().remaining(s.debt) }
