package engine

// takePlain is a short cut through take for what most calls are: one limit on
// a key that has no other, and nothing but the algorithm to consult. It saves
// the bookkeeping that lets limits be combined, about a third of a call's time.
// It reports false, having changed nothing, for a call that needs the full path.
func (r *run) takePlain(c *Call) bool {
	e := r.engine
	if len(c.Clauses) != 1 || c.Token != nil || c.Patience != Impatient || e.rules.layers[Shadow].len() > 0 || !r.roomy() {
		return false
	}
	clause := &c.Clauses[0]
	limit := clause.Limit
	_, rule := e.rules.enforcedOn(clause, r.now)
	if limit == nil && rule != nil && len(rule.limits) == 1 && !rule.adapts {
		limit = &rule.limits[0]
	}
	if limit == nil || rule.blocks() || !limit.plain || clause.Cost == 0 {
		return false
	}

	at := lookup{e.keyShard(clause.hash), clause.hash}
	found := r.find(at, clause.Key)
	p := &r.plain
	p.reset(limit, r.now)
	if found.Live(r.now) {
		if usage, ok := limit.usageIn(found.Value()); !ok || p.load(usage, found.Expires(), limit) != nil {
			return false
		}
	}
	p.cost = clause.Cost
	if p.findWait(0); p.wait == 0 {
		if _, err := p.step().charge(&p.state, p.cost); err != nil {
			r.forget()
			return false
		}
		r.write(at, &found, clause.Key, r.keep(p.appendTo(r.draft())), p.expires())
		r.writePieces()
	}
	c.Decision = Decision{Limited: p.wait > 0, Limit: limit.capacity(), Remaining: p.remaining(), Wait: p.wait, Reset: p.resetIn()}
	verdict := verdictOf(c)
	r.counts[limit.algorithm][verdict]++
	r.countClause(clause, rule, verdict)
	return true
}
