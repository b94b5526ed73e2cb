package engine

func (r *run) deleteKeys(c *Call) *Error {
	for i := range c.Clauses {
		clause := &c.Clauses[i]
		if r.wipe(clause, false) {
			c.Number++
		}
		r.wipe(clause, true)
	}
	return nil
}

// wipe removes the states of a key, or of its shadow, with all that belongs to them.
func (r *run) wipe(clause *Clause, shadow bool) (existed bool) {
	r.forget()
	k := r.open(clause, shadow)
	existed = k.value != nil
	var apart int64
	claims := r.loadAll(k)
	for i := range claims {
		c := &claims[i]
		if c.limit.algorithm == Concurrency {
			apart += c.unitsApart()
		}
		if c.limit.spec.logged {
			c.log.take(0, Never)
		}
	}
	r.leasesApart(clause, shadow, apart, func(piece, _ []byte, _ holding) bool {
		r.remove(r.keep(append(r.draft(), piece...)))
		return true
	})
	if !shadow {
		r.remove(r.name(rosterPiece, clause.Key))
		r.remove(r.name(uncountedPiece, clause.Key))
	}
	k.value, k.changed = nil, existed
	r.commitRegardless()
	return existed
}
