package limit

import (
	"throttled/engine/internal/codec"
	"throttled/engine/internal/wide"
)

// warmth is how far a bucket with WARMUP has come from cold.
//
// Each call, granted or not, covers the time that a cold bucket needs for it.
// If the next call comes while time is still covered, demand is above a third
// of the rate and the bucket has warmed all along; if not, it has cooled.
//
// A cold bucket refills as fast as a warm one and its units weigh more, so
// warming never moves a place that is already booked.
type warmth struct {
	// heat runs from 0 to the WARMUP time, and stood so at the moment at.
	heat, at int64
	// covered is how far past at the demand so far reaches.
	covered int64
	// surcharge is the time by which the bucket would be full sooner, had it
	// granted the same calls without WARMUP. It tells the units that were
	// really used from the extra weight that the cold gave them.
	surcharge int64
	// weights are those at the time of the present call, once they have been worked out.
	weights weights
}

// warmLevels is the number of steps from cold to the full rate.
const warmLevels = 32

// decode reads four i64: heat, at, covered and surcharge.
func (w *warmth) decode(in *codec.Reader, warmup int64) {
	*w = warmth{heat: min(in.Int64(), warmup), at: in.Int64(), covered: min(in.Int64(), warmup)}
	if len(in.Rest) > 0 { // Release 0.1.0 does not write the surcharge, and ignores it.
		w.surcharge = in.Int64()
	}
}

func (w *warmth) appendTo(dst []byte) []byte {
	return codec.AppendInt64(codec.AppendInt64(codec.AppendInt64(codec.AppendInt64(dst, w.heat), w.at), w.covered), w.surcharge)
}

func (w *warmth) coldAt() int64 { return w.at + max(w.heat, w.covered) }

func (w *warmth) heatAt(l *Limit, t int64) int64 {
	gap := t - w.at
	if gap < w.covered {
		return min(w.heat+gap, l.warmup)
	}
	return max(w.heat-gap, 0)
}

func levelOf(l *Limit, heat int64) int64 { return wide.Mul(heat, warmLevels).Floor(l.warmup) }

func heatOf(l *Limit, level int64) int64 { return wide.Mul(level, l.warmup).Ceil(warmLevels) }

func (w *warmth) level(l *Limit, t int64) int64 { return levelOf(l, w.heatAt(l, t)) }

// demand records a call for cost.
func (w *warmth) demand(l *Limit, now, cost int64) {
	covers := min(wide.Mul(cost, 3*l.period).Floor(l.count), l.warmup)
	covered := min(max(0, w.at+w.covered-now)+covers, l.warmup)
	*w = warmth{heat: w.heatAt(l, now), at: now, covered: covered, surcharge: w.surcharge}
}

// nextChange returns the first moment after t at which the level may differ, if no call comes.
func (w *warmth) nextChange(l *Limit, t int64) int64 {
	heat := w.heatAt(l, t)
	level := levelOf(l, heat)
	switch coverEnd := w.at + w.covered; {
	case t < coverEnd:
		return min(coverEnd, t+heatOf(l, level+1)-heat)
	case level > 0:
		return t + heat - heatOf(l, level) + 1
	default:
		return Never
	}
}

// weightsAt returns the weights at a level: a third of the rate and burst at 0, and all of them at warmLevels.
func weightsAt(l *Limit, level int64) weights {
	const whole = 3 * warmLevels
	share := warmLevels + 2*level
	w := weights{wide.Mul(l.period, whole).Ceil(share), l.capacity}
	if l.spec.size.scales {
		w.capacity = wide.Mul(w.capacity, share).Ceil(whole)
	}
	return w
}

func (w *warmth) weightsNow(l *Limit, now int64) weights {
	if w.weights.unit == 0 {
		w.weights = weightsAt(l, w.level(l, now))
	}
	return w.weights
}

// chargeWhileWarming takes cost for a call that goes after delay. A queue is full demand, so
// the bucket will have warmed by then, and the call may be charged as of then.
func chargeWhileWarming(s *State, cost, delay int64, asOfThen bool) error {
	l, w := s.limit, weightsOf(s)
	if delay > 0 && asOfThen {
		w = weightsAt(l, levelOf(l, min(s.warmth.heatAt(l, s.now)+delay, l.warmup)))
	}
	// Without WARMUP, a bucket that is full before the call goes would gain nothing more until then.
	kept := min(s.warmth.surcharge, max(0, s.until-s.now-delay))
	if err := setDebt(s, w.charged(s.debt, cost)); err != nil {
		return err
	}
	s.warmth.surcharge = kept + wide.Mul(cost, w.unit-l.period).Floor(l.count)
	return nil
}

// refundWhileWarming returns the debt that is left when n units come back.
// The proposed debt takes them at their present weight. That is too little
// debt if they were taken while the bucket was warmer, so no more of the extra
// weight comes back than was charged.
func refundWhileWarming(s *State, n int64, proposed wide.Uint) wide.Uint {
	l, w := s.limit, &s.warmth
	extra := wide.Mul(n, weightsOf(s).unit-l.period)
	if repaidIn := extra.Floor(l.count); repaidIn <= w.surcharge {
		w.surcharge = max(0, w.surcharge-extra.Ceil(l.count))
		return proposed
	}
	debt := s.debt.Sub(wide.Mul(n, l.period)).Sub(wide.Mul(w.surcharge, l.count))
	w.surcharge = 0
	return debt
}

// carryWarmth prepares a debt that was left under the numbers in old for
// the present ones. If they have no WARMUP, only the units that were used remain.
func carryWarmth(s *State, old *Limit) {
	w := &s.warmth
	extra := wide.Mul(min(w.surcharge, s.until-s.now), old.count)
	if s.limit.warmup == 0 {
		s.debt, *w = s.debt.Sub(extra), warmth{}
	} else {
		w.surcharge = min(extra.Floor(s.limit.count), maxDebt)
	}
}

// waitWhileWarming is a bucket's wait for weights that change as the caller waits. bookableIn gives the
// wait under fixed weights. It tries each level in turn, at the whole milliseconds that a reply can name.
func waitWhileWarming(s *State, earliest int64, bookableIn func(weights) int64) int64 {
	if earliest == 0 && bookableIn(weightsOf(s)) <= 0 {
		return 0
	}
	wholeMs := func(ns int64) int64 { return (ns + millisecond - 1) / millisecond * millisecond }
	for wait := wholeMs(earliest); ; {
		next := s.warmth.nextChange(s.limit, s.now+wait)
		ready := bookableIn(weightsAt(s.limit, s.warmth.level(s.limit, s.now+wait)))
		if ready <= maxDebt {
			ready = wholeMs(max(ready, wait))
			if s.now+ready < next {
				return ready
			}
		}
		if next == Never {
			return Never
		}
		wait = wholeMs(next - s.now)
	}
}
