package engine

import "throttled/engine/internal/table"

// takePlain is a short cut through take for what most calls are: one limit,
// under unchanged numbers, on a key that has no other. It saves the
// bookkeeping that lets limits be combined, about half of a call's time.
// It reports false, having changed nothing, for a call that needs the full path.
func (r *run) takePlain(c *Call) bool {
	if len(c.Clauses) != 1 || !r.roomy() {
		return false
	}
	clause := &c.Clauses[0]
	limit := clause.Limit
	var rule *Rule
	if rules := &r.engine.rules; rules.len() > 0 {
		if _, rule = rules.enforcedOn(clause, view{now: r.now}); rule.blocks() || rules.layers[Shadow].len() > 0 {
			return false
		}
		if limit == nil && rule != nil && len(rule.limits) == 1 && !rule.adapts {
			limit = &rule.limits[0]
			if clause.Lease != nil && (limit.algorithm != Concurrency || clause.Rule != nil) {
				return false // see noteUncountedLeases
			}
		}
	}
	if limit == nil || limit.count == 0 || limit.perCall || clause.Cost == 0 {
		return false
	}

	p := &r.plain
	p.at = lookup{r.engine.keyShard(clause.hash), clause.hash}
	p.found, p.limit, p.usage = r.find(p.at, clause.Key), limit, nil
	if p.found.Live(r.now) {
		var ok bool
		if p.usage, ok = limit.usageIn(p.found.Value()); !ok {
			return false
		}
	}
	if c.Token != nil {
		if _, due := r.readToken(r.tokenName(c)); due != 0 {
			return false
		}
	}
	if !r.takeFromBucket(c, p) && !r.takeFromLog(c, p) && !r.takeByStep(c, p) {
		return false
	}
	if c.Token != nil || len(r.claims) > 0 { // any other call has staged nothing
		if !c.Limited {
			if c.Token != nil {
				r.rememberReply(c)
			}
			r.writePieces()
		}
		r.forget()
	}
	verdict := verdictOf(c)
	r.counts[limit.algorithm][verdict]++
	r.countClause(clause, rule, verdict)
	return true
}

// plainKey is the key of a plain call.
type plainKey struct {
	at    lookup
	found table.Cursor
	limit *Limit
	// usage is what follows the limit's code in the key's state, or nil if it has none.
	usage []byte
}

// takeByStep decides any other plain call, unless it is a denial that does more than answer.
func (r *run) takeByStep(c *Call, key *plainKey) bool {
	clause, limit := &c.Clauses[0], key.limit
	p := r.newClaim(nil, limit)
	p.reset(limit, r.now)
	if key.usage != nil && p.load(key.usage, key.found.Expires(), limit) != nil {
		return false
	}
	if limit.algorithm == Concurrency {
		if clause.Lease == nil {
			return false
		}
		r.loadLease(&p.state, c, clause, false)
	}
	if p.cost = min(clause.Cost, MaxCount+1); limit.warmup != 0 {
		p.warmth.demand(limit, r.now, p.cost)
	}
	var slack int64
	if limit.spec.books {
		slack = c.Within - c.Waited
	}
	p.findWait(slack)
	limited := p.wait > 0
	if limited && (limit.warmup|limit.penalty != 0 || c.Patience == Wait) {
		return false // it leaves a mark, or may not be final
	}
	if !limited {
		var err *Error
		if p.wait, err = p.step().charge(&p.state, p.cost); err != nil {
			return false
		}
	}
	c.Limited, c.Limit, c.Remaining, c.Wait, c.Reset = limited, limit.capacity, p.remaining(), p.wait, p.resetIn()
	if !limited {
		r.write(key.at, &key.found, clause.Key, p.appendTo(r.draft()), p.expires())
	}
	return true
}
