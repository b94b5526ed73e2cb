package engine

import "throttled/engine/syntax"

// claim is what a call asks of one limit on one key. One that has no state (a
// BLOCK, an UNLIMITED, a count of 0) has no key, and a wait that is known at once.
type claim struct {
	state
	key *openKey
	// storedEnd is where the state ends in the key's value, or 0 if it is new.
	storedEnd int
	cost      int64
	wait      int64
	// which is the limit's place among those of the call.
	which  int32
	clause *Clause
	// rule is the one that the key matched, even if the limit came with the call.
	rule *Rule
}

func (c *claim) unlimited() bool { return c.key == nil && c.wait == 0 }

func (r *run) newClaim(k *openKey, limit *Limit) *claim {
	c := extend(&r.claims)
	c.key, c.storedEnd, c.cost, c.wait, c.log.tree.pieces = k, 0, 0, 0, &r.staging
	if k == nil {
		c.limit, c.changed = limit, false
	} else {
		c.reset(limit, r.now)
	}
	return c
}

// resolver turns the clauses of a call into claims.
type resolver struct {
	*run
	call   *Call
	shadow bool
	which  int32
	// blocked says that a BLOCK rule governs some clause.
	blocked bool
}

// enforced makes the claims that decide the call. It goes on after an error, to learn of any BLOCK.
func (v *resolver) enforced() (first *Error) {
	rules := &v.engine.rules
	for i := range v.call.Clauses {
		clause := &v.call.Clauses[i]
		// Settling up is for work that was let through, so a BLOCK that came since does not apply to it.
		name, rule := rules.enforcedOn(clause, view{now: v.now, pastBlocks: v.call.Op == OpAdjust})
		var err *Error
		switch {
		case rule.blocks():
			v.blocked = true
			v.stateless(clause, nil, rule, rules.blockedFor(name, v.now))
		case clause.Limit != nil:
			err = v.claim(clause, clause.Limit, rule)
		case rule != nil:
			err = v.claimRule(clause, rule)
		case rules.shadowing(clause) != nil:
			v.stateless(clause, nil, nil, 0)
		default:
			err = &Error{NoRule, "no rule matches " + syntax.Show(name) + ": give a limit in the call, or set one with CL.RULE SET"}
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// shadowed makes the claims of the shadow rules.
func (v *resolver) shadowed() *Error {
	v.shadow = true
	for i := range v.call.Clauses {
		clause := &v.call.Clauses[i]
		if rule := v.engine.rules.shadowing(clause); rule != nil {
			if err := v.claimRule(clause, rule); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *resolver) claimRule(clause *Clause, rule *Rule) *Error {
	if len(rule.limits) == 0 {
		v.stateless(clause, nil, rule, 0)
	}
	scale := v.scaleOf(rule)
	for i := range rule.limits {
		if err := v.claim(clause, v.scaled(&rule.limits[i], scale), rule); err != nil {
			return err
		}
	}
	return nil
}

func (v *resolver) add(clause *Clause, k *openKey, limit *Limit, rule *Rule) *claim {
	c := v.newClaim(k, limit)
	c.clause, c.rule, c.which = clause, rule, v.which
	v.which++
	return c
}

func (v *resolver) stateless(clause *Clause, limit *Limit, rule *Rule, wait int64) {
	v.add(clause, nil, limit, rule).wait = wait
}

func (v *resolver) claim(clause *Clause, limit *Limit, rule *Rule) *Error {
	cost, err := v.costOf(clause, limit)
	if err != nil {
		return err
	}
	for i := range v.claims {
		if c := &v.claims[i]; c.limit != nil && c.limit.sameAs(limit) && string(c.clause.Key) == string(clause.Key) {
			v.which++
			return c.merge(clause, limit, cost)
		}
	}
	if limit.count == 0 {
		v.stateless(clause, limit, rule, Never)
		return nil
	}
	c := v.add(clause, v.open(clause, v.shadow), limit, rule)
	if err := v.load(c); err != nil {
		return err
	}
	if limit.algorithm == Concurrency {
		v.loadLease(&c.state, v.call, clause, v.shadow)
	}
	return c.addCost(cost)
}

// addCost raises what the claim asks for, which may start a state on its key.
func (c *claim) addCost(cost int64) *Error {
	if k := c.key; k != nil && c.storedEnd == 0 && c.cost == 0 && cost > 0 {
		if k.added++; k.countStates(c.now)+k.added > MaxLimits {
			return errManyLimits
		}
	}
	c.cost += cost
	return nil
}

// costOf returns what a clause costs under one of its limits.
func (v *resolver) costOf(clause *Clause, limit *Limit) (int64, *Error) {
	leased := limit.algorithm == Concurrency
	switch {
	case v.call.Op == OpAdjust && (leased || limit.perCall):
		return 0, nil
	case leased && clause.Lease == nil && v.shadow:
		return 0, nil
	case leased && clause.Lease == nil && v.call.Op == OpTake:
		return 0, errNeedsLease
	case limit.perCall:
		return 1, nil
	default:
		// Every cost past MaxCount is equally hopeless, and these add up without overflow.
		return min(clause.Cost, MaxCount+1), nil
	}
}

// merge adds a second mention of the claim's limit and key.
func (c *claim) merge(clause *Clause, limit *Limit, cost int64) *Error {
	if *limit != *c.limit {
		return errTwoNumbers
	}
	if limit.algorithm == Concurrency && string(clause.Lease) != string(c.clause.Lease) {
		return errTwoLeases
	}
	return c.addCost(cost)
}
