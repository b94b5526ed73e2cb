package engine

import (
	"slices"
	"strings"
)

// ruleIndex finds the rules of one layer. The zero value is empty.
type ruleIndex struct {
	// exact is by key, and prefixes by the pattern without its star.
	exact, prefixes map[string]*Rule
	// lengths are those of the prefixes, shortest first. There are few, so a
	// match costs a few lookups however many rules there are.
	lengths []prefixLength
	// firstEnd is no later than the end of any rule.
	firstEnd int64
}

type prefixLength struct{ length, rules int }

func (x *ruleIndex) len() int { return len(x.exact) + len(x.prefixes) }

func (x *ruleIndex) all(yield func(*Rule) bool) {
	for _, rules := range [...]map[string]*Rule{x.exact, x.prefixes} {
		for _, rule := range rules {
			if !yield(rule) {
				return
			}
		}
	}
}

// match returns the exact rule for key, or else the one with the longest prefix, of those that have not ended.
func (x *ruleIndex) match(key []byte, now int64) *Rule {
	if len(x.exact) > 0 {
		if rule := x.exact[string(key)]; rule != nil && rule.until > now {
			return rule
		}
	}
	for _, l := range slices.Backward(x.lengths) {
		if l.length <= len(key) {
			if rule := x.prefixes[string(key[:l.length])]; rule != nil && rule.until > now {
				return rule
			}
		}
	}
	return nil
}

func (x *ruleIndex) get(pattern string) *Rule {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return x.prefixes[prefix]
	}
	return x.exact[pattern]
}

// set gives pattern a rule, or none, and returns the one that it had.
func (x *ruleIndex) set(pattern string, rule *Rule) (old *Rule) {
	if x.exact == nil {
		x.exact, x.prefixes = map[string]*Rule{}, map[string]*Rule{}
	}
	rules := x.exact
	name, isPrefix := strings.CutSuffix(pattern, "*")
	if isPrefix {
		rules = x.prefixes
	}
	before := len(rules)
	if old = rules[name]; rule == nil {
		delete(rules, name)
	} else {
		rules[name] = rule
		x.firstEnd = min(x.firstEnd, rule.until)
	}
	if isPrefix {
		x.countLength(len(name), len(rules)-before)
	}
	return old
}

func (x *ruleIndex) countLength(length, change int) {
	i, found := slices.BinarySearchFunc(x.lengths, length, func(l prefixLength, n int) int { return l.length - n })
	if !found {
		x.lengths = slices.Insert(x.lengths, i, prefixLength{length: length})
	}
	if x.lengths[i].rules += change; x.lengths[i].rules == 0 {
		x.lengths = slices.Delete(x.lengths, i, i+1)
	}
}

func (x *ruleIndex) dropEnded(now int64) {
	if x.firstEnd > now {
		return
	}
	x.firstEnd = Never
	for rule := range x.all {
		if rule.until <= now {
			x.set(rule.Pattern, nil)
		} else {
			x.firstEnd = min(x.firstEnd, rule.until)
		}
	}
}
