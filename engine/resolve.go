package engine

import (
	"throttled/engine/call"
	"throttled/engine/internal/auxiliary"
	"throttled/engine/internal/reuse"
	"throttled/engine/limit"
	"throttled/engine/rules"
	"throttled/engine/syntax"
)

var (
	errManyLimits = call.Invalidf("a key holds at most %d limits at once", limit.MaxPerKey)
	errTwoNumbers = call.Invalidf("one limit of one key is given twice, with different numbers")
	errTwoLeases  = call.Invalidf("one concurrency limit of one key is given twice, with different lease names")
	errNeedsLease = call.Invalidf("concurrency needs LEASE name, to release or renew it by")
)

// resolver turns the clauses of a call into the checks of a workspace.
type resolver struct {
	rules *rules.Set
	work  *workspace
	call  *call.Call
	// which counts the limits so far, with each that is given twice counted twice.
	which int32
	// blocked says that a BLOCK rule governs some clause.
	blocked bool

	// These are about the present clause. repeats says that an earlier one has the same key.
	clause  *call.Clause
	key     *key
	repeats bool
}

func (v *resolver) begin(index int) *call.Clause {
	v.clause, v.key, v.repeats = &v.call.Clauses[index], nil, false
	for i := range index {
		v.repeats = v.repeats || v.call.Clauses[i].Lookup.KeyHash == v.clause.Lookup.KeyHash
	}
	return v.clause
}

// enforced makes the checks that decide the call. It goes on after an error, to learn of any BLOCK.
func (v *resolver) enforced() (first *call.Error) {
	for i := range v.call.Clauses {
		clause := v.begin(i)
		rule, matched := clause.Lookup.Enforced, clause.Key
		if clause.Lookup.ByName || rule == nil && clause.Rule != nil {
			matched = clause.Rule
		}
		var err *call.Error
		switch {
		case rule.Blocks():
			v.blocked = true
			v.add(nil, rule).wait = v.rules.BlockedFor(matched, v.work.tx.Now)
		case clause.Limit != nil:
			err = v.addLimit(clause.Limit, rule)
		case rule != nil:
			err = v.addRule(rule)
		case v.rules.Shadowing(clause.Key, clause.Rule) != nil:
			v.add(nil, nil)
		default:
			err = &call.Error{Code: call.NoRule, Text: "no rule matches " + syntax.Show(matched) + ": give a limit in the call, or set one with CL.RULE SET"}
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// shadowed makes the checks of the shadow rules, which have been looked up.
func (v *resolver) shadowed() *call.Error {
	for i := range v.call.Clauses {
		clause := v.begin(i)
		if rule := clause.Lookup.Shadow; rule != nil {
			if err := v.addRule(rule); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *resolver) addRule(rule *rules.Rule) *call.Error {
	if len(rule.Limits) == 0 {
		v.add(nil, rule)
	}
	scale := auxiliary.FullScale
	if rule.Adapts() {
		scale = auxiliary.Scales{Tx: v.work.tx}.Of(rule)
	}
	for i := range rule.Limits {
		l := &rule.Limits[i]
		if scale != auxiliary.FullScale {
			l = reuse.Extend(&v.work.limits)
			*l = rule.Limits[i]
			scale.Apply(l)
		}
		if err := v.addLimit(l, rule); err != nil {
			return err
		}
	}
	return nil
}

// add appends a check that has no state.
func (v *resolver) add(l *limit.Limit, rule *rules.Rule) *check {
	c := v.work.addCheck(l, v.clause, rule)
	c.which = v.which
	v.mention(len(v.work.checks)-1, rule)
	return c
}

// mention gives a check the next place among the limits of the call.
func (v *resolver) mention(index int, rule *rules.Rule) {
	v.which++
	if v.call.Detail != nil && !v.work.shadow {
		v.work.mentions = append(v.work.mentions, mention{index, v.clause, rule})
	}
}

func (v *resolver) addLimit(l *limit.Limit, rule *rules.Rule) *call.Error {
	cost, err := v.costUnder(l)
	if err != nil {
		return err
	}
	for i := 0; v.repeats && i < len(v.work.checks); i++ {
		if c := &v.work.checks[i]; c.limit != nil && c.limit.SameAs(l) && string(c.clause.Key) == string(v.clause.Key) {
			v.mention(i, rule)
			return v.merge(c, l, cost)
		}
	}
	c := v.add(l, rule)
	if l.DeniesAll() {
		c.wait = limit.Never
		return nil
	}
	if v.key == nil {
		v.key = v.work.open(v.clause)
	}
	if err := v.work.load(c, v.key); err != nil {
		return call.AsInvalid(err)
	}
	if l.HasLeases() {
		v.work.selectLease(c, v.call.ID != nil)
	}
	return addCost(c, cost)
}

// costUnder returns what the present clause costs under one of its limits.
func (v *resolver) costUnder(l *limit.Limit) (int64, *call.Error) {
	lacksLease := l.HasLeases() && v.clause.Lease == nil
	switch {
	case v.call.Op == call.OpAdjust && (l.HasLeases() || l.PerCall()), lacksLease && v.work.shadow:
		return 0, nil
	case lacksLease && v.call.Op == call.OpTake:
		return 0, errNeedsLease
	case l.PerCall():
		return 1, nil
	default:
		return boundedCost(v.clause), nil
	}
}

// boundedCost returns a cost that can be added to others without overflow. Every cost past the largest count is equally hopeless.
func boundedCost(clause *call.Clause) int64 { return min(clause.Cost, limit.MaxCount+1) }

// merge adds the present clause to a check that an earlier one has made of the same limit and key.
func (v *resolver) merge(c *check, l *limit.Limit, cost int64) *call.Error {
	if *l != *c.limit {
		return errTwoNumbers
	}
	if l.HasLeases() && string(v.clause.Lease) != string(c.clause.Lease) {
		return errTwoLeases
	}
	return addCost(c, cost)
}

// addCost raises what a check asks for, which may start a state on its key.
func addCost(c *check, cost int64) *call.Error {
	if c.isNew && c.key != nil && c.cost == 0 && cost > 0 {
		c.key.added++
		if len(c.key.states)+c.key.added > limit.MaxPerKey {
			return errManyLimits
		}
	}
	c.cost += cost
	return nil
}
