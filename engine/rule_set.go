package engine

import "slices"

// ruleSet is all rules. The zero value has none.
type ruleSet struct {
	layers [layerCount]ruleIndex
	// file is nil unless a rules file owns the rules.
	file *loadedFile
	// withoutRanges makes a pattern that ends in an address range an ordinary key, as it is in format 1.
	withoutRanges bool
}

// view says which rules a search can see.
type view struct {
	// now hides the temporary rules that have ended.
	now int64
	// pastBlocks hides every BLOCK.
	pastBlocks bool
}

func (v view) sees(rule *Rule) bool {
	return rule != nil && rule.until > v.now && !(v.pastBlocks && rule.block)
}

func (s *ruleSet) len() int {
	return s.layers[Standing].len() + s.layers[Temporary].len() + s.layers[Shadow].len() + s.layers[declared].len()
}

// in returns the rules of some layers.
func (s *ruleSet) in(layers ...Layer) (rules []*Rule) {
	for _, layer := range layers {
		rules = slices.AppendSeq(rules, s.layers[layer].all)
	}
	return rules
}

// listed returns the rules that have not ended, with at most one temporary rule for a pattern: the one that is enforced.
func (s *ruleSet) listed(now int64) []*Rule {
	v := view{now: now}
	rules := s.in(Standing, Temporary, Shadow)
	for rule := range s.layers[declared].all {
		if !v.sees(s.layers[Temporary].get(rule.Pattern)) {
			rules = append(rules, rule)
		}
	}
	return slices.DeleteFunc(rules, func(rule *Rule) bool { return !v.sees(rule) })
}

// governing returns the rule that is enforced on key, or nil.
func (s *ruleSet) governing(key []byte, v view) *Rule {
	return s.prevailing(s.layers[Standing].match(key, v), key, v)
}

// prevailing is given the standing rule that matches a key exactly or by a prefix,
// and returns it unless a temporary rule or an address range outranks it.
func (s *ruleSet) prevailing(rule *Rule, key []byte, v view) *Rule {
	if s.layers[Temporary].len()+s.layers[declared].len()+len(s.layers[Standing].ranges.lengths) == 0 {
		return rule
	}
	// Of two rules with one pattern, that of the later layer wins.
	for _, layer := range [...]Layer{declared, Temporary} {
		temporary := s.layers[layer].match(key, v)
		if temporary != nil && (rule == nil || temporary.exact || !rule.exact && len(temporary.Pattern) >= len(rule.Pattern)) {
			rule = temporary
		}
	}
	return s.rangeOr(rule, key, v, Standing, declared, Temporary)
}

// rangeOr returns the narrowest range of some layers that holds the key's address, unless rule outranks it.
func (s *ruleSet) rangeOr(rule *Rule, key []byte, v view, layers ...Layer) *Rule {
	if s.withoutRanges || rule.isExact() {
		return rule
	}
	var narrowest rangeMatch
	for _, layer := range layers {
		s.layers[layer].ranges.narrow(&narrowest, key, v)
	}
	if narrowest.rule == nil || rule != nil && narrowest.yieldsTo(rule.name(), key) {
		return rule
	}
	return narrowest.rule
}

// enforcedOn returns the rule for a clause, or nil, and the key or name that it was matched by.
func (s *ruleSet) enforcedOn(clause *Clause, v view) (name []byte, rule *Rule) {
	rule = clause.likelyRule
	if !v.sees(rule) || !rule.covers(clause.Key) {
		rule = s.layers[Standing].match(clause.Key, v)
	}
	rule = s.prevailing(rule, clause.Key, v)
	if clause.Rule == nil || rule.blocks() || rule.isExact() {
		return clause.Key, rule
	}
	return clause.Rule, s.governing(clause.Rule, v)
}

// shadowing returns the shadow rule for a clause, or nil.
func (s *ruleSet) shadowing(clause *Clause) *Rule {
	match := func(key []byte) *Rule { return s.rangeOr(s.layers[Shadow].match(key, view{}), key, view{}, Shadow) }
	rule := match(clause.Key)
	if clause.Rule != nil && !rule.isExact() {
		return match(clause.Rule)
	}
	return rule
}

// blockedFor returns the time until no BLOCK governs key: one may end on top of another.
func (s *ruleSet) blockedFor(key []byte, now int64) int64 {
	end := now
	for rule := s.governing(key, view{now: end}); rule.blocks(); rule = s.governing(key, view{now: end}) {
		end = rule.until
		if end == Never {
			return Never
		}
	}
	return end - now
}

// load takes over the standing and shadow rules of loaded, and returns how to undo that.
// If loaded is a file's, its temporary rules replace those of the last file.
// Otherwise they are set beside the present ones.
func (s *ruleSet) load(loaded *ruleSet) (revert func()) {
	standing, shadow, fromFile, file := s.layers[Standing], s.layers[Shadow], s.layers[declared], s.file
	s.layers[Standing], s.layers[Shadow] = loaded.layers[Standing], loaded.layers[Shadow]
	replaced := map[string]*Rule{}
	if loaded.file != nil {
		s.layers[declared], s.file = loaded.layers[Temporary], loaded.file
	} else {
		for rule := range loaded.layers[Temporary].all {
			replaced[rule.Pattern] = s.layers[Temporary].set(rule.Pattern, rule)
		}
	}
	return func() {
		s.layers[Standing], s.layers[Shadow], s.layers[declared], s.file = standing, shadow, fromFile, file
		for pattern, rule := range replaced {
			s.layers[Temporary].set(pattern, rule)
		}
	}
}

// disown ends a file's ownership, drops its temporary rules, and returns how to undo that.
func (s *ruleSet) disown() (revert func()) {
	fromFile, file := s.layers[declared], s.file
	s.layers[declared], s.file = ruleIndex{}, nil
	return func() { s.layers[declared], s.file = fromFile, file }
}

func (s *ruleSet) dropEnded(now int64) {
	s.layers[Temporary].dropEnded(now)
	s.layers[declared].dropEnded(now)
}

// size returns what all rules add up to.
func (s *ruleSet) size() (total rulesSize) {
	for i := range s.layers {
		total = total.plus(s.layers[i].size)
	}
	return total
}

// Rules returns the rules as CL.RULE LIST has them, in no order. Temporary ones that have just ended may be among them.
func (e *Engine) Rules() []*Rule {
	e.gate.RLock()
	defer e.gate.RUnlock()
	return e.rules.listed(e.floor)
}
