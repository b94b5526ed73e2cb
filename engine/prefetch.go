package engine

import "throttled/engine/internal/table"

// lookup is a record that is about to be searched for.
type lookup struct {
	shard *shard
	hash  uint64
}

// prefetcher loads what lookups will read while earlier calls run. A lookup is
// two cache misses in a row, so it takes two steps: the slot, then the record.
type prefetcher struct {
	// rules says that those are prefetched too.
	rules bool
	// lookups and probes have had their first step.
	lookups []lookup
	probes  []ruleProbe
	// ranges are the hashes of lookups in rangeTable that have had it.
	ranges     []uint64
	rangeTable *slotTable[rangeKey]
	spans      []table.Span
}

const (
	// prefetchStride is about how many lookups take a step together. Of many more, a processor drops some.
	prefetchStride = 8
	// prefetchLead is how many calls ahead of the present one have had both steps, at the least.
	prefetchLead = 3
	// prefetchDepth is the most that have had them, for calls that run as one. More would leave the cache again.
	prefetchDepth = 64

	// cacheSize is a table that stays in the cache anyway, as do cachedRules.
	cacheSize, cachedRules = 512 << 10, 1000
)

// appendRecordSpans passes over a shard that is busy: a prefetch is not worth a wait.
func appendRecordSpans(spans []table.Span, lookups []lookup) []table.Span {
	for _, l := range lookups {
		if s := l.shard; s.TryLock() {
			spans = s.table.AppendRecordSpans(spans, l.hash)
			s.Unlock()
		}
	}
	return spans
}

// beginStep is the second step for all that have had the first.
func (p *prefetcher) beginStep() {
	spans := appendRecordSpans(p.spans[:0], p.lookups)
	for _, probe := range p.probes {
		if clause := probe.clause; clause.likelyRule == nil {
			if clause.likelyRule = probe.table.candidate(probe.hash); clause.likelyRule != nil {
				spans = append(spans, clause.likelyRule.span())
			}
		}
	}
	for _, hash := range p.ranges {
		if rule := p.rangeTable.candidate(hash); rule != nil {
			spans = append(spans, rule.span())
		}
	}
	p.forget()
	p.spans = spans
}

func (p *prefetcher) forget() {
	p.lookups, p.probes, p.ranges = p.lookups[:0], p.probes[:0], p.ranges[:0]
}

// add is the first step for a record.
func (p *prefetcher) add(l lookup) {
	p.lookups, p.spans = append(p.lookups, l), append(p.spans, l.shard.hint.SlotSpan(l.hash))
}

func (p *prefetcher) endStep() {
	for _, probe := range p.probes {
		p.spans = append(p.spans, probe.table.slotSpan(probe.hash))
	}
	for _, hash := range p.ranges {
		p.spans = append(p.spans, p.rangeTable.slotSpan(hash))
	}
	table.Prefetch(p.spans)
}

// prefetch takes a step, and returns for how many of the calls it was the first.
func (r *run) prefetch(calls []Call) (begun int) {
	p, e := &r.prefetcher, r.engine
	p.beginStep()
	for ; begun < len(calls) && len(p.lookups)+len(p.probes)+len(p.ranges) < prefetchStride; begun++ {
		c := &calls[begun]
		for j := range min(len(c.Clauses), MaxClauses) {
			clause := &c.Clauses[j]
			p.add(lookup{e.keyShard(clause.hash), clause.hash})
			if clause.Lease != nil && e.leaseShard(clause.hash).hint.Large() {
				p.add(r.locateLease(clause, 0).at)
				r.reset()
			}
			if p.rules {
				standing := &e.rules.layers[Standing]
				p.probes = standing.appendProbes(p.probes, clause)
				p.ranges, p.rangeTable = standing.ranges.appendProbes(p.ranges, clause.Key), &standing.ranges.table
			}
		}
		if c.Token != nil {
			p.add(e.locatePiece(r.tokenName(c)))
			p.add(e.locatePiece(r.name(rosterPiece, c.Clauses[0].Key)))
			r.reset()
		}
	}
	p.endStep()
	return begun
}

// prefetchAll takes both steps for at most prefetchDepth lookups, whose work is too short to hide a miss behind.
func prefetchAll(lookups []lookup) {
	var room [2 * prefetchDepth]table.Span
	for i, l := range lookups {
		room[i] = l.shard.hint.SlotSpan(l.hash)
	}
	table.Prefetch(room[:len(lookups)])
	table.Prefetch(appendRecordSpans(room[:0], lookups))
}
