package engine

import (
	"slices"
	"strings"
)

// Layer is one of the three rules that a pattern can hold. Its values are stored.
type Layer uint8

// The layers.
const (
	Standing Layer = iota
	Temporary
	Shadow
	layerCount
)

func (l Layer) String() string { return [...]string{"standing", "temporary", "shadow"}[l] }

// Rule gives the limits for the keys that match a pattern. Only its counts ever change.
type Rule struct {
	// limits is empty for BLOCK and UNLIMITED.
	limits []Limit
	// until is the end of a temporary rule, and Never for any other.
	until  int64
	counts verdictCounts

	Layer                Layer
	exact, block, adapts bool
	// low and high are the band of ADAPT, in hundredths.
	low, high int16

	// Pattern is a key, or a prefix and a star.
	Pattern string
	line    string
	// shortPattern fills the struct up to 128 bytes.
	shortPattern [32]byte
}

// String returns the rule's line, which loads back as the same rule.
func (r *Rule) String() string { return r.line }

func (r *Rule) blocks() bool  { return r != nil && r.block }
func (r *Rule) isExact() bool { return r != nil && r.exact }

// ruleSet is all rules. The zero value has none.
type ruleSet struct{ layers [layerCount]ruleIndex }

func (s *ruleSet) len() int {
	return s.layers[Standing].len() + s.layers[Temporary].len() + s.layers[Shadow].len()
}

func (s *ruleSet) all(yield func(*Rule) bool) {
	for i := range s.layers {
		for rule := range s.layers[i].all {
			if !yield(rule) {
				return
			}
		}
	}
}

// governing returns the rule that is enforced on key, or nil.
func (s *ruleSet) governing(key []byte, now int64) *Rule {
	return s.prevailing(s.layers[Standing].match(key, now), key, now)
}

// prevailing returns the standing rule of a key, or the temporary one that covers it.
func (s *ruleSet) prevailing(rule *Rule, key []byte, now int64) *Rule {
	if s.layers[Temporary].len() == 0 {
		return rule
	}
	temporary := s.layers[Temporary].match(key, now)
	if temporary != nil && (rule == nil || temporary.exact || !rule.exact && len(temporary.Pattern) >= len(rule.Pattern)) {
		return temporary
	}
	return rule
}

// enforcedOn returns the rule for a clause, or nil, and the key or name that it was matched by.
func (s *ruleSet) enforcedOn(clause *Clause, now int64) (name []byte, rule *Rule) {
	if rule = clause.likelyRule; rule == nil || !rule.covers(clause.Key) {
		rule = s.layers[Standing].match(clause.Key, now)
	}
	if rule = s.prevailing(rule, clause.Key, now); clause.Rule == nil || rule.blocks() || rule.isExact() {
		return clause.Key, rule
	}
	return clause.Rule, s.governing(clause.Rule, now)
}

// shadowing returns the shadow rule for a clause, or nil.
func (s *ruleSet) shadowing(clause *Clause) *Rule {
	rule := s.layers[Shadow].match(clause.Key, 0)
	if clause.Rule != nil && !rule.isExact() {
		return s.layers[Shadow].match(clause.Rule, 0)
	}
	return rule
}

// blockedFor returns the time until no BLOCK governs key: one may end on top of another.
func (s *ruleSet) blockedFor(key []byte, now int64) int64 {
	end := now
	for rule := s.governing(key, end); rule.blocks(); rule = s.governing(key, end) {
		if end = rule.until; end == Never {
			return Never
		}
	}
	return end - now
}

// load takes over the standing and shadow rules of loaded, sets its temporary ones, and returns how to undo that.
func (s *ruleSet) load(loaded *ruleSet) (revert func()) {
	standing, shadow := s.layers[Standing], s.layers[Shadow]
	s.layers[Standing], s.layers[Shadow] = loaded.layers[Standing], loaded.layers[Shadow]
	replaced := map[string]*Rule{}
	for rule := range loaded.layers[Temporary].all {
		replaced[rule.Pattern] = s.layers[Temporary].set(rule.Pattern, rule)
	}
	return func() {
		s.layers[Standing], s.layers[Shadow] = standing, shadow
		for pattern, rule := range replaced {
			s.layers[Temporary].set(pattern, rule)
		}
	}
}

func (s *ruleSet) dropEnded(now int64) { s.layers[Temporary].dropEnded(now) }

// Rules returns every rule, in no order. Temporary ones that have just ended may be among them.
func (e *Engine) Rules() []*Rule {
	e.gate.RLock()
	defer e.gate.RUnlock()
	return slices.Collect(e.rules.all)
}

func joinLines(rules []*Rule) []byte {
	var text []byte
	for _, rule := range rules {
		text = append(append(text, rule.line...), '\n')
	}
	return text
}

func sortRules(rules []*Rule) {
	slices.SortFunc(rules, func(a, b *Rule) int {
		if order := strings.Compare(a.Pattern, b.Pattern); order != 0 {
			return order
		}
		return int(a.Layer) - int(b.Layer)
	})
}
