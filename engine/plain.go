package engine

// takePlain is a short cut through take for what most calls are: one limit,
// under unchanged numbers, on a key that has no other. It saves the
// bookkeeping that lets limits be combined, about a third of a call's time.
// It reports false, having changed nothing, for a call that needs the full path.
func (r *run) takePlain(c *Call) bool {
	e := r.engine
	if len(c.Clauses) != 1 || e.rules.layers[Shadow].len() > 0 || !r.roomy() {
		return false
	}
	clause := &c.Clauses[0]
	limit := clause.Limit
	_, rule := e.rules.enforcedOn(clause, r.now)
	if limit == nil && rule != nil && len(rule.limits) == 1 && !rule.adapts {
		limit = &rule.limits[0]
	}
	if limit == nil || rule.blocks() || limit.count == 0 || limit.perCall || clause.Cost == 0 ||
		limit.algorithm == Concurrency && clause.Lease == nil {
		return false
	}

	at := lookup{e.keyShard(clause.hash), clause.hash}
	found := r.find(at, clause.Key)
	p := r.newClaim(nil, limit)
	p.reset(limit, r.now)
	if found.Live(r.now) {
		if usage, ok := limit.usageIn(found.Value()); !ok || p.load(usage, found.Expires(), limit) != nil {
			return false
		}
	}
	if limit.algorithm == Concurrency {
		r.readLease(&p.lease, r.locateLease(clause, 0).name)
	}
	if c.Token != nil {
		if _, due := r.readToken(r.tokenName(c)); due != 0 {
			return false
		}
	}
	if p.cost = min(clause.Cost, MaxCount+1); limit.warmup != 0 {
		p.warmth.demand(limit, r.now, p.cost)
	}
	var slack int64
	if algorithms[limit.algorithm].books {
		slack = c.Within - c.Waited
	}
	p.findWait(slack)
	limited := p.wait > 0
	if limited && (limit.warmup|limit.penalty != 0 || c.Patience == Wait) {
		return false // a denial that leaves a mark, or may not be final
	}
	if !limited {
		var err *Error
		if p.wait, err = p.step().charge(&p.state, p.cost); err != nil {
			return false
		}
	}
	c.Limited, c.Limit, c.Remaining, c.Wait, c.Reset = limited, limit.capacity(), p.remaining(), p.wait, p.resetIn()
	if !limited {
		if c.Token != nil {
			r.rememberReply(c)
		}
		r.write(at, &found, clause.Key, r.keep(p.appendTo(r.draft())), p.expires())
		r.writePieces()
	}
	verdict := verdictOf(c)
	r.counts[limit.algorithm][verdict]++
	r.countClause(clause, rule, verdict)
	return true
}
