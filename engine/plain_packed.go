package engine

import "throttled/engine/internal/wide"

// The commonest plain calls are decided on the state as it is stored, since
// unpacking and packing it takes longer than deciding. Each function here
// reports false, having changed nothing, for a call that is not that simple.

// takeFromBucket decides a call on a token bucket with no options.
func (r *run) takeFromBucket(c *Call, p *plainKey) bool {
	l, cost := p.limit, c.Clauses[0].Cost
	if l.algorithm > TokenBucket || l.warmup|l.penalty != 0 || c.Patience != Impatient || cost > l.capacity {
		return false
	}
	var ns int64
	var debt wide.Uint
	if p.usage != nil {
		overshoot, size := uvarint(p.usage)
		if size != len(p.usage) {
			return false // it has a lock
		}
		ns = p.found.Expires() - r.now
		debt = l.debtOf(ns, overshoot)
	}
	g := l.fullGauge()
	wait := g.excess(debt, cost).Ceil(l.count)
	if wait == 0 {
		var overshoot int64
		debt = g.charged(debt, cost)
		if ns, overshoot = l.repayment(debt); ns > maxDebt {
			return false
		}
		r.write(p.at, &p.found, c.Clauses[0].Key, appendPadded(l.appendCode(r.draft()), overshoot, l.count), r.now+ns)
	}
	c.Limited, c.Limit, c.Remaining, c.Wait, c.Reset = wait > 0, l.capacity, max(0, g.remaining(debt)), wait, ns
	return true
}

// takeFromLog grants one unit on a sliding log that has only a few, each at its own moment.
func (r *run) takeFromLog(c *Call, p *plainKey) bool {
	l := p.limit
	if l.algorithm != SlidingLog || c.Clauses[0].Cost != 1 {
		return false
	}
	var live marks
	if usage := p.usage; usage != nil {
		if len(usage) == 0 || len(usage) != 1+momentSize*int(usage[0]&countBits) || usage[0]&^countBits != allSingle {
			return false
		}
		live = liveMarks(usage[1:], momentSize, r.now)
	}
	used, until := int64(len(live.data)/momentSize), slidingLog{}.forgetsAt(l, r.now)
	if used >= min(l.count, maxRecent) || used > 0 && live.lastAt() >= until {
		return false
	}
	value := append(append(l.appendCode(r.draft()), allSingle|byte(used+1)), live.data...)
	r.write(p.at, &p.found, c.Clauses[0].Key, appendInt64(value, until), until)
	c.Limit, c.Remaining, c.Reset = l.count, l.count-used-1, until-r.now
	return true
}
