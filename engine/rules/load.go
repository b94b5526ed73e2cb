package rules

import (
	"fmt"
	"strconv"
	"strings"

	"throttled/engine/format"
)

// Load is a text of rules that has been read, and is ready to replace the rules of a Set.
// Making one can take seconds and needs no lock, so that calls hardly wait when it is applied.
type Load struct {
	Rules *Set
	// Encoded is how the load is replicated. Decode reads it back, and has to be told IsFile.
	Encoded []byte
	// Changes is set for a rules file.
	Changes Changes
}

// IsFile reports whether the load makes a file the owner of the rules.
func (l *Load) IsFile() bool { return l.Rules.file != nil }

// ReadLoad reads the text of a CL.RULE LOAD.
func (p *Parser) ReadLoad(text []byte) (*Load, error) {
	rules, err := p.parseText(text)
	if err != nil {
		return nil, err
	}
	return &Load{Rules: rules, Encoded: encode(nil, rules.All())}, nil
}

// ReadFileLoad reads a rules file that is to replace the present rules.
func (p *Parser) ReadFileLoad(text []byte, present Snapshot) (*Load, error) {
	// Format 1 did not record which temporary rules came from a file. Those that this one has too are taken to be its own.
	inherited := map[fingerprint]*Rule{}
	for _, rule := range present.Temporary {
		if rule.inherited {
			inherited[fingerprintOf(rule)] = rule
		}
	}
	rules, err := p.parseFile(text, present.file, inherited)
	if err != nil {
		return nil, err
	}
	if p.format < format.V2 {
		rules.file = nil
	}
	return &Load{rules, encode(rules.file, rules.All()), changesBetween(present.owned, rules.All())}, nil
}

// Superseded returns the patterns of the temporary rules, set by commands, that
// have to be deleted from a set once the load has been applied to it.
func (l *Load) Superseded(s *Set) (patterns []string) {
	for rule := range l.Rules.layers[Temporary].all {
		for _, old := range s.Spellings(Temporary, rule.Pattern) {
			isRespelt := !l.IsFile() && old.Pattern != rule.Pattern
			isAdopted := l.IsFile() && old.inherited && fingerprintOf(old, old.Until) == fingerprintOf(rule, rule.Until)
			if isRespelt || isAdopted {
				patterns = append(patterns, old.Pattern)
			}
		}
	}
	return patterns
}

// Changes says for a log how a load differs from the rules before it. Each
// field is a number of rules, and then the start of the first few.
type Changes struct{ Added, Changed, Removed string }

func changesBetween(before, after []*Rule) Changes {
	type place struct {
		pattern string
		layer   Layer
	}
	gone := map[place]*Rule{}
	for _, rule := range before {
		gone[place{rule.Pattern, rule.Layer}] = rule
	}
	var added, changed, removed []*Rule
	for _, rule := range after {
		at := place{rule.Pattern, rule.Layer}
		if old := gone[at]; old == nil {
			added = append(added, rule)
		} else if old.line != rule.line {
			changed = append(changed, rule)
		}
		delete(gone, at)
	}
	for _, rule := range gone {
		removed = append(removed, rule)
	}
	return Changes{summarize(added), summarize(changed), summarize(removed)}
}

func summarize(rules []*Rule) string {
	const mostRules, mostBytes = 10, 200
	if len(rules) == 0 {
		return "0"
	}
	lines := Lines(rules)
	shown := lines[:min(len(lines), mostRules)]
	for i, line := range shown {
		if len(line) > mostBytes {
			shown[i] = strings.ToValidUTF8(line[:mostBytes], "") + "..."
		}
	}
	summary := strconv.Itoa(len(lines)) + ": " + strings.Join(shown, "; ")
	if len(lines) > len(shown) {
		summary += fmt.Sprintf("; and %d more", len(lines)-len(shown))
	}
	return summary
}
