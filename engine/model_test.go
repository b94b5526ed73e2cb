package engine_test

import (
	"slices"
	"time"

	"throttled/engine/call"
	"throttled/engine/limit"
)

// model decides calls the slow way, and never forgets anything.
type model map[stateName]modelState

// stateName is what identifies a limit on a key.
type stateName struct {
	key, algorithm string
	period         int64
	perCall        bool
}

type modelState struct {
	usage
	lockedUntil int64
}

func (c clause) stateName() stateName {
	name := stateName{c.key, c.algorithm, c.period, c.perCall}
	if c.algorithm == "throttle" || c.algorithm == "concurrency" {
		name.period = 0
	}
	return name
}

// demand is all that one call asks of one limit.
type demand struct {
	clause
	modelState
	which int32
	wait  int64
}

const century = 36525 * day

// firstMoment returns the least wait at which holds is true, given that it
// then stays so. A guess that proves right only saves the search.
func firstMoment(guess int64, holds func(wait int64) bool) int64 {
	if holds(0) {
		return 0
	}
	low, high := int64(0), century+day
	if guess > 0 && guess < high && holds(guess) && !holds(guess-1) {
		return guess
	}
	if !holds(high) {
		return limit.Never
	}
	for high-low > 1 {
		if middle := low + (high-low)/2; holds(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// mayGo reports whether the units could leave at t.
func (d *demand) mayGo(t int64) bool {
	if d.algorithm == "leaky-bucket" {
		return d.unused(t)
	}
	return d.fits(t)
}

func (d *demand) fits(t int64) bool {
	cost := d.cost
	if leases, ok := d.usage.(leaseUsage); ok {
		own, _ := leases.live(d.lease, t)
		cost -= own.units
	}
	return d.free(d.spec, t).Cmp(rat(cost)) >= 0
}

// passes reports whether a call at t is granted, if it can be booked that far ahead.
func (d *demand) passes(t, ahead int64) bool {
	switch {
	case d.count == 0 || t < d.lockedUntil || d.cost > d.capacity():
		return false
	case d.cost == 0:
		return true
	case d.algorithm == "leaky-bucket" && d.size != 0 && !d.fits(t):
		return false
	default:
		return d.mayGo(t + ahead)
	}
}

func (d *demand) overdrawn(now int64) bool {
	_, isBucket := d.usage.(bucketUsage)
	return isBucket && !d.unused(now+century)
}

func (d *demand) remaining(now int64) int64 {
	if d.count == 0 || now < d.lockedUntil {
		return 0
	}
	return floor(notNegative(d.free(d.spec, now))).Num().Int64()
}

// demands joins the clauses that name one limit. It reports false for an error.
func (m model) demands(r request, now int64) (demands []*demand, ok bool) {
	for i, c := range r.clauses {
		switch {
		case r.op == "ADJUST" && (c.perCall || c.algorithm == "concurrency"):
			c.cost = 0
		case c.perCall:
			c.cost = 1
		}
		if j := slices.IndexFunc(demands, func(d *demand) bool { return d.stateName() == c.stateName() }); j >= 0 {
			if demands[j].spec != c.spec || c.algorithm == "concurrency" && demands[j].lease != c.lease {
				return nil, false
			}
			demands[j].cost += c.cost
			continue
		}
		d := &demand{clause: c, modelState: m[c.stateName()], which: int32(i)}
		if d.usage == nil || c.count == 0 {
			d.modelState = modelState{usage: freshUsage(c.algorithm)}
		}
		if bucket, isBucket := d.usage.(bucketUsage); isBucket {
			d.usage = bucket.under(c.spec, now)
			if d.overdrawn(now) {
				return nil, false
			}
		}
		demands = append(demands, d)
	}
	return demands, true
}

// decide answers TAKE, PEEK and ADJUST, and reports false for an error. guess is the engine's answer.
func (m model) decide(r request, now int64, guess call.Decision) (answer call.Decision, ok bool) {
	demands, ok := m.demands(r, now)
	if !ok {
		return answer, false
	}
	var ahead, waitKeyword int64
	if a := demands[0].algorithm; len(demands) == 1 && (a == "token-bucket" || a == "leaky-bucket") {
		ahead = r.within
	} else if r.waitKeyword == "WAIT" {
		waitKeyword = r.within
	}
	findWaits := func() {
		for _, d := range demands {
			if r.op != "ADJUST" || d.count == 0 {
				d.wait = firstMoment(guess.Wait, func(wait int64) bool { return d.passes(now+wait, ahead) })
			}
			answer.Wait = max(answer.Wait, d.wait)
		}
	}
	findWaits()
	answer.Limited = answer.Wait > 0
	switch {
	case r.op == "PEEK":
	case !answer.Limited:
		for _, d := range demands {
			if d.cost < 0 {
				d.usage = d.refunded(d.spec, now, -d.cost, r.age)
			} else if d.cost > 0 {
				if ahead > 0 {
					answer.Wait = firstMoment(guess.Wait, func(wait int64) bool { return d.mayGo(now + wait) })
				}
				d.usage = d.charged(d.spec, now, d.cost, d.lease)
			}
			if d.overdrawn(now) {
				return call.Decision{}, false
			}
		}
	case answer.Wait <= waitKeyword:
		answer.Retry = true
	default:
		for _, d := range demands {
			if d.wait > 0 && d.penalty != 0 && d.count != 0 && now >= d.lockedUntil {
				d.lockedUntil = now + d.penalty
				findWaits()
			}
		}
		if answer.Wait != limit.Never {
			answer.Wait -= waitKeyword
		}
	}
	for _, d := range demands {
		if r.op != "PEEK" && d.cost != 0 && d.count != 0 {
			m[d.stateName()] = d.modelState
		}
	}
	describe(&answer, demands, now, guess.Reset)
	return answer, true
}

func describe(answer *call.Decision, demands []*demand, now, guess int64) {
	shown := demands[0]
	shownWait := func(d *demand) uint64 { return uint64(call.RoundUp(d.wait, time.Millisecond)) } // so -1 is the longest
	for _, d := range demands[1:] {
		if answer.Limited && shownWait(d) > shownWait(shown) || !answer.Limited && d.remaining(now) < shown.remaining(now) {
			shown = d
		}
	}
	answer.Which = shown.which
	if shown.count != 0 {
		answer.Limit, answer.Remaining = shown.capacity(), shown.remaining(now)
		answer.Reset = firstMoment(guess, func(wait int64) bool { return now+wait >= shown.lockedUntil && shown.unused(now+wait) })
	}
}

// number answers RELEASE, RENEW and DEL.
func (m model) number(r request, now int64) (n int64) {
	c := r.clauses[0]
	for name, state := range m {
		if name.key != c.key {
			continue
		}
		if r.op == "DEL" {
			if now < state.lockedUntil || !state.unused(now) {
				n = 1
			}
			delete(m, name)
		} else if leases, ok := state.usage.(leaseUsage); ok {
			if held, live := leases.live(c.lease, now); live {
				n, state.usage = 1, leases.without(c.lease)
				if r.op == "RENEW" {
					state.usage = leases.charged(spec{period: held.life}, now, held.units, c.lease)
				}
				m[name] = state
			}
		}
	}
	return n
}
