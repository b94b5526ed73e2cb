package engine

import "throttled/engine/internal/table"

// lookup is a record that is about to be searched for.
type lookup struct {
	shard *shard
	hash  uint64
}

// prefetchDepth is how many lookups are overlapped. Many more would push the
// first ones out of the cache again.
const prefetchDepth = 64

// cacheSize is a table that stays in the cache anyway, as do a thousand rules.
const cacheSize = 512 << 10

// prefetch starts loading the records and rules that the first calls will read, and returns how many calls it covered.
func (r *run) prefetch(calls []Call) (covered int) {
	lookups, probes := r.lookups[:0], r.probes[:0]
	rules := &r.engine.rules.layers[Standing]
	manyRules := rules.len() > 1000
	if !manyRules && r.engine.Memory() < cacheSize {
		return len(calls)
	}
	for ; covered < len(calls) && len(lookups) < prefetchDepth; covered++ {
		c := &calls[covered]
		for i := range min(len(c.Clauses), MaxClauses) {
			clause := &c.Clauses[i]
			lookups = append(lookups, lookup{r.engine.keyShard(clause.hash), clause.hash})
			if clause.Lease != nil && r.engine.leaseShard(clause.hash).hint.Large() {
				lookups = append(lookups, r.locateLease(clause, 0).at)
			}
			if manyRules {
				probes = rules.appendProbes(probes, clause.Key)
			}
		}
		if c.Token != nil {
			lookups = append(lookups, r.engine.locatePiece(r.tokenName(c)), r.engine.locatePiece(r.name(rosterPiece, c.Clauses[0].Key)))
		}
	}
	r.lookups, r.probes = lookups, probes
	r.reset()
	prefetchAll(lookups, probes)
	return covered
}

// prefetchAll passes over a shard that is busy: a prefetch is not worth a wait.
func prefetchAll(lookups []lookup, probes []ruleProbe) {
	var room [4 * prefetchDepth]uintptr
	addresses := room[:0]
	for _, l := range lookups {
		addresses = append(addresses, l.shard.hint.SlotAddress(l.hash))
	}
	for _, p := range probes {
		addresses = append(addresses, p.slotAddress())
	}
	table.Prefetch(addresses, 16)
	addresses = addresses[:0]
	for _, l := range lookups {
		if l.shard.TryLock() {
			addresses = l.shard.table.AppendRecordAddress(addresses, l.hash)
			l.shard.hint.Update(&l.shard.table)
			l.shard.Unlock()
		}
	}
	for _, p := range probes {
		addresses = append(addresses, p.ruleAddress())
	}
	table.Prefetch(addresses, table.Reach)
}
