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

// takeFromLog grants one unit on a sliding log by adding a moment to its recent ones.
// They must all be single grants, and nothing in its tree may have expired.
func (r *run) takeFromLog(c *Call, p *plainKey) bool {
	l := p.limit
	if l.algorithm != SlidingLog || c.Clauses[0].Cost != 1 {
		return false
	}
	header, in := byte(allSingle), reader{rest: p.usage}
	if p.usage != nil {
		header = in.byte()
	}
	recent := liveMarks(in.take(momentSize*int(header&countBits)), momentSize, r.now)
	count := len(recent.data) / momentSize
	used, last := int64(count), int64(0)
	switch header &^= countBits; {
	case header == allSingle && len(in.rest) == 0:
	case header == allSingle|hasTree && len(in.rest) == len(storedTree{}) && (*storedTree)(in.rest).first() > r.now:
		older := (*storedTree)(in.rest)
		used, last = used+older.units(), older.root().at
	default:
		return false
	}
	if count > 0 {
		last = recent.lastAt()
	}
	until := slidingLog{}.forgetsAt(l, r.now)
	if used >= l.count || count == maxRecent || last >= until {
		return false
	}
	value := append(append(l.appendCode(r.draft()), header|byte(count+1)), recent.data...)
	r.write(p.at, &p.found, c.Clauses[0].Key, append(appendInt64(value, until), in.rest...), until)
	c.Limit, c.Remaining, c.Reset = l.count, l.count-used-1, until-r.now
	return true
}
