package engine

func (r *run) deleteKeys(c *Call) *Error {
	for i := range c.Clauses {
		if r.stageWipe(&c.Clauses[i], false) {
			c.Number++
		}
		r.commitRegardless()
		r.stageWipe(&c.Clauses[i], true)
		r.commitRegardless()
	}
	return nil
}

// stageWipe stages the removal of the states of a key, or of its shadow, with all that belongs to them.
func (r *run) stageWipe(clause *Clause, shadow bool) (existed bool) {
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
			r.dropTree(clause.Key, &c.log.tree)
		}
	}
	r.dropLeases(clause, shadow, apart)
	if !shadow {
		for _, kind := range [...]byte{rosterPiece, uncountedPiece} {
			name := r.name(kind, clause.Key)
			if _, expires := r.get(name); expires != 0 {
				r.remove(name)
			}
		}
	}
	k.value, k.changed = nil, existed
	return existed
}
