package engine

import "bytes"

var (
	errFileOwned = Invalidf("the --rules file owns the standing and shadow rules: edit it, or use a temporary rule (FOR, UNTIL)")
	errDeclared  = Invalidf("the --rules file owns this temporary rule: edit the file, or cover the rule with CL.RULE SET ... FOR")
)

// fileOwnsRules is called under the gate. Format 1 does not record ownership, so there the leader's own flag decides.
func (e *Engine) fileOwnsRules() bool {
	return e.rules.file != nil || e.options.RulesFromFile && e.Format() < Format2
}

func (r *run) setRule(c *Call) *Error {
	e := r.engine
	rule, err := newRuleParser(r.now, e.Format()).parseCommand(bytes.Clone(c.Text))
	if err != nil {
		return err
	}
	if rule.Layer != Temporary && e.fileOwnsRules() {
		return errFileOwned
	}
	// Rules that an earlier release stored may be past a bound, and can still be made smaller.
	old := sizeOf(e.rules.layers[rule.Layer].get(rule.Pattern))
	if sizeOf(rule).memory > old.memory || sizeOf(rule).text > old.text {
		if err := e.rules.size().plus(sizeOf(rule)).minus(old).check(e.options.MaxMemory); err != nil {
			return err
		}
	}
	r.dropOtherSpellings(rule.Layer, rule.Pattern)
	r.putRule(rule)
	return nil
}

func (r *run) deleteRule(c *Call) *Error {
	if c.N < 0 || c.N > int64(Shadow) {
		return Invalidf("there is no such kind of rule")
	}
	layer, pattern, rules := Layer(c.N), string(c.Text), &r.engine.rules
	if layer != Temporary && r.engine.fileOwnsRules() {
		return errFileOwned
	}
	v := view{now: r.now}
	for _, rule := range rules.spellings(layer, pattern) {
		if v.sees(rule) {
			c.Number = 1
			r.dropRule(layer, rule.Pattern)
		}
	}
	if c.Number == 0 && layer == Temporary {
		for _, rule := range rules.spellings(declared, pattern) {
			if v.sees(rule) {
				return errDeclared
			}
		}
	}
	return nil
}

// spellings returns the rules of a layer that have a pattern, however they spell its address range.
func (s *ruleSet) spellings(layer Layer, pattern string) []*Rule {
	index := &s.layers[layer]
	if rules := index.ranges.spellings(pattern); rules != nil && !s.withoutRanges {
		return rules
	}
	if rule := index.get(pattern); rule != nil {
		return []*Rule{rule}
	}
	return nil
}

func (r *run) dropOtherSpellings(layer Layer, pattern string) {
	for _, rule := range r.engine.rules.spellings(layer, pattern) {
		if rule.Pattern != pattern {
			r.dropRule(layer, rule.Pattern)
		}
	}
}

func (r *run) putRule(rule *Rule) {
	r.replaceRule(rule.Layer, rule.Pattern, rule, changeRuleSet, []byte(rule.line))
}

func (r *run) dropRule(layer Layer, pattern string) {
	r.replaceRule(layer, pattern, nil, changeRuleDel, append([]byte{byte(layer)}, pattern...))
}

func (r *run) replaceRule(layer Layer, pattern string, rule *Rule, kind byte, change []byte) {
	index := &r.engine.rules.layers[layer]
	old := index.set(pattern, rule)
	r.recordShared(kind, change, undoStep{revert: func() { index.set(pattern, old) }})
}

func (r *run) getRule(c *Call) *Error {
	_, rule := r.engine.rules.enforcedOn(&c.Clauses[0], view{now: r.now})
	if rule == nil {
		return nil
	}
	if !r.spend(len(rule.line)) {
		return errEffort
	}
	c.Items = []string{rule.line}
	return nil
}

func (r *run) liveRules() []*Rule { return r.engine.rules.listed(r.now) }

func (r *run) listRules(c *Call) *Error {
	if r.effort > maxEffort {
		return errEffort
	}
	rules := r.liveRules()
	for _, rule := range rules {
		r.spend(len(rule.line))
	}
	r.later(func() { c.Items = linesOf(rules) })
	return nil
}
