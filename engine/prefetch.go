package engine

// lookup is a record that is about to be searched for.
type lookup struct {
	shard *shard
	hash  uint64
}

// prefetchDepth is how many lookups are overlapped. Many more would push the
// first ones out of the cache again.
const prefetchDepth = 64

// prefetch starts loading the records that the first calls will read, and returns how many calls it covered.
func (r *run) prefetch(calls []Call) (covered int) {
	var room [2 * prefetchDepth]lookup
	lookups := room[:0]
	for ; covered < len(calls) && len(lookups) < prefetchDepth; covered++ {
		c := &calls[covered]
		for i := range min(len(c.Clauses), MaxClauses) {
			clause := &c.Clauses[i]
			lookups = append(lookups, lookup{r.engine.keyShard(clause.hash), clause.hash})
			if clause.Lease != nil {
				lookups = append(lookups, r.engine.locatePiece(r.leaseName(clause.Key, 0, clause.Lease)))
			}
		}
		if c.Token != nil {
			lookups = append(lookups, r.engine.locatePiece(r.tokenName(c)), r.engine.locatePiece(r.name(rosterPiece, c.Clauses[0].Key)))
		}
	}
	prefetchAll(lookups)
	return covered
}

// prefetchAll passes over a shard that is busy: a prefetch is not worth a wait.
func prefetchAll(lookups []lookup) {
	for _, l := range lookups {
		if l.shard.TryLock() {
			l.shard.table.PrefetchSlot(l.hash)
			l.shard.Unlock()
		}
	}
	for _, l := range lookups {
		if l.shard.TryLock() {
			l.shard.table.PrefetchRecord(l.hash)
			l.shard.Unlock()
		}
	}
}
