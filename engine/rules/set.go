package rules

import (
	"slices"

	"throttled/engine/format"
)

// Set is some rules, indexed for matching. The zero value has none, and reads patterns as the newest format does.
// This file has the methods that list and change a Set, and match.go those that search it.
type Set struct {
	layers [layerCount]index
	// file is nil until a rules file has been loaded.
	file *loadedFile
	// withoutRanges makes a pattern that ends in an address range an ordinary key, as it is in format 1.
	withoutRanges bool
}

// SetFormat says under which format the patterns are to be matched.
func (s *Set) SetFormat(version format.Version) { s.withoutRanges = version < format.V2 }

// Len returns the number of rules.
func (s *Set) Len() int {
	return s.layers[Standing].len() + s.layers[Temporary].len() + s.layers[Shadow].len() + s.layers[Declared].len()
}

// HasShadows reports whether any rule is a shadow.
func (s *Set) HasShadows() bool { return s.layers[Shadow].len() > 0 }

// Size returns what all rules add up to.
func (s *Set) Size() (total Size) {
	for i := range s.layers {
		total = total.plus(s.layers[i].size)
	}
	return total
}

// in returns the rules of some layers.
func (s *Set) in(layers ...Layer) (rules []*Rule) {
	for _, layer := range layers {
		rules = slices.AppendSeq(rules, s.layers[layer].all)
	}
	return rules
}

// All returns every rule, in no order.
func (s *Set) All() []*Rule { return s.in(Standing, Temporary, Shadow, Declared) }

// Listed returns the rules that have not ended by now, in no order. Of two temporary
// rules for one pattern, the file's and a command's, it has the one that is enforced.
func (s *Set) Listed(now int64) []*Rule {
	v := View{Now: now}
	rules := slices.DeleteFunc(s.in(Standing, Temporary, Shadow), func(rule *Rule) bool { return !v.sees(rule) })
	return append(rules, s.uncovered(v)...)
}

// uncovered returns those temporary rules of the rules file that no command's covers.
func (s *Set) uncovered(v View) (rules []*Rule) {
	for rule := range s.layers[Declared].all {
		if v.sees(rule) && !v.sees(s.layers[Temporary].get(rule.Pattern)) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// WithPattern returns the rules of every layer that have exactly that pattern, and have not ended by now.
func (s *Set) WithPattern(pattern string, now int64) (rules []*Rule) {
	for i := range s.layers {
		if rule := s.layers[i].get(pattern); (View{Now: now}).sees(rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// Spellings returns the rules of a layer that have a pattern, however they spell its address range.
func (s *Set) Spellings(layer Layer, pattern string) []*Rule {
	index := &s.layers[layer]
	if rules := index.ranges.spellings(pattern); rules != nil && !s.withoutRanges {
		return rules
	}
	if rule := index.get(pattern); rule != nil {
		return []*Rule{rule}
	}
	return nil
}

// CheckRoomFor returns the error for a rule that would make the set too large.
func (s *Set) CheckRoomFor(rule *Rule, maxMemory int64) error {
	// Rules that an earlier release stored may be past a bound, and can still be made smaller.
	growth := sizeOf(rule).minus(sizeOf(s.layers[rule.Layer].get(rule.Pattern)))
	if growth.Memory <= 0 && growth.Text <= 0 {
		return nil
	}
	return s.Size().plus(growth).Check(maxMemory)
}

// Replace gives a pattern a rule in one layer, or none, and returns how to undo that.
func (s *Set) Replace(layer Layer, pattern string, rule *Rule) (undo func()) {
	old := s.layers[layer].set(pattern, rule)
	return func() { s.layers[layer].set(pattern, old) }
}

// Load takes over the standing and shadow rules of loaded, and returns how to undo that.
// If loaded is a file's, its temporary rules replace those of the last file.
// Otherwise they are set beside the present ones.
func (s *Set) Load(loaded *Set) (undo func()) {
	standing, shadow, fromFile, file := s.layers[Standing], s.layers[Shadow], s.layers[Declared], s.file
	s.layers[Standing], s.layers[Shadow] = loaded.layers[Standing], loaded.layers[Shadow]
	replaced := map[string]*Rule{}
	if loaded.file != nil {
		s.layers[Declared], s.file = loaded.layers[Temporary], loaded.file
	} else {
		for rule := range loaded.layers[Temporary].all {
			replaced[rule.Pattern] = s.layers[Temporary].set(rule.Pattern, rule)
		}
	}
	return func() {
		s.layers[Standing], s.layers[Shadow], s.layers[Declared], s.file = standing, shadow, fromFile, file
		for pattern, rule := range replaced {
			s.layers[Temporary].set(pattern, rule)
		}
	}
}

// FileDigest returns the digest of the file that owns the rules, or "" if none does.
func (s *Set) FileDigest() string {
	if s.file == nil {
		return ""
	}
	return s.file.digest
}

// Disown ends a file's ownership, and returns how to undo that. All rules stay.
func (s *Set) Disown() (undo func()) {
	file := s.file
	if file != nil {
		s.file = &loadedFile{ends: file.ends}
	}
	return func() { s.file = file }
}

// DropEnded frees the temporary rules that have ended by now.
func (s *Set) DropEnded(now int64) {
	s.layers[Temporary].dropEnded(now)
	s.layers[Declared].dropEnded(now)
}
