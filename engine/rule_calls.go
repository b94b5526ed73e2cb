package engine

import (
	"bytes"
	"slices"
)

var (
	errManyRules = Invalidf("there can be at most %d rules", MaxRules)
	errFileOwned = Invalidf("the --rules file owns the standing and shadow rules: edit it, or use a temporary rule (FOR, UNTIL)")
)

func (r *run) mayChange(layer Layer) *Error {
	if r.engine.options.RulesFromFile && layer != Temporary {
		return errFileOwned
	}
	return nil
}

func (r *run) setRule(c *Call) *Error {
	parser := ruleParser{now: r.now, shared: map[string][]Limit{}}
	rule, err := parser.parseLine(bytes.Clone(c.Text))
	switch {
	case err != nil:
		return err
	case rule == nil:
		return Invalidf("a rule needs a pattern")
	case rule.until <= r.now:
		return Invalidf("UNTIL has already passed")
	}
	if err := r.mayChange(rule.Layer); err != nil {
		return err
	}
	rules := &r.engine.rules
	if rules.len() >= MaxRules && rules.layers[rule.Layer].get(rule.Pattern) == nil {
		return errManyRules
	}
	r.replaceRule(rule.Layer, rule.Pattern, rule, changeRuleSet, []byte(rule.line))
	return nil
}

func (r *run) deleteRule(c *Call) *Error {
	if c.N < 0 || c.N >= int64(layerCount) {
		return Invalidf("there is no such kind of rule")
	}
	layer, pattern := Layer(c.N), string(c.Text)
	if err := r.mayChange(layer); err != nil {
		return err
	}
	if old := r.engine.rules.layers[layer].get(pattern); old != nil && old.until > r.now {
		c.Number = 1
		r.replaceRule(layer, pattern, nil, changeRuleDel, append([]byte{byte(layer)}, pattern...))
	}
	return nil
}

func (r *run) replaceRule(layer Layer, pattern string, rule *Rule, kind byte, change []byte) {
	index := &r.engine.rules.layers[layer]
	old := index.set(pattern, rule)
	r.recordShared(kind, change, undoStep{revert: func() { index.set(pattern, old) }})
}

// loadRules swaps in the rules that prepare has parsed, so calls hardly wait. Number is how many there are.
func (r *run) loadRules(c *Call) *Error {
	loaded := &r.loads[0]
	if r.loads = r.loads[1:]; loaded.err != nil {
		return loaded.err
	}
	if err := r.mayChange(Standing); err != nil && c.Op != OpRuleFile {
		return err
	}
	rules := &r.engine.rules
	c.Number = int64(loaded.rules.len())
	revert := rules.load(&loaded.rules)
	if rules.len() > MaxRules {
		revert()
		return errManyRules
	}
	r.recordShared(changeRuleLoad, loaded.text, undoStep{revert: revert})
	return nil
}

func (r *run) getRule(c *Call) *Error {
	if rule := r.engine.rules.governing(c.Clauses[0].Key, r.now); rule != nil {
		if !r.spend(len(rule.line)) {
			return errEffort
		}
		c.Items = []string{rule.line}
	}
	return nil
}

func (r *run) liveRules() []*Rule {
	return slices.DeleteFunc(slices.Collect(r.engine.rules.all), func(rule *Rule) bool { return rule.until <= r.now })
}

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
