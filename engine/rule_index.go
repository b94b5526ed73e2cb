package engine

import (
	"slices"
	"strings"
)

// ruleIndex finds the rules of one layer. The zero value is empty.
type ruleIndex struct {
	// exact is by key, and prefixes by the pattern without its star.
	exact, prefixes ruleTable
	// lengths are those of the prefixes, shortest first. There are few, so a
	// match costs a few lookups however many rules there are.
	lengths []prefixLength
	// firstEnd is no later than the end of any rule.
	firstEnd int64
}

type prefixLength struct{ length, rules int }

func (x *ruleIndex) len() int { return x.exact.rules + x.prefixes.rules }

func (x *ruleIndex) all(yield func(*Rule) bool) {
	for _, slots := range [...][]ruleSlot{x.exact.slots, x.prefixes.slots} {
		for _, slot := range slots {
			if slot.rule != nil && !yield(slot.rule) {
				return
			}
		}
	}
}

// match returns the exact rule for key, or else the one with the longest prefix, of those that have not ended.
func (x *ruleIndex) match(key []byte, now int64) *Rule {
	if rule := x.exact.get(key); rule != nil && rule.until > now {
		return rule
	}
	for i := len(x.lengths) - 1; i >= 0; i-- {
		if length := x.lengths[i].length; length <= len(key) {
			if rule := x.prefixes.get(key[:length]); rule != nil && rule.until > now {
				return rule
			}
		}
	}
	return nil
}

// appendProbes appends the first lookups that match would make for a clause's key, in its order.
func (x *ruleIndex) appendProbes(probes []ruleProbe, clause *Clause) []ruleProbe {
	key := clause.Key
	if x.exact.rules > 0 {
		probes = append(probes, x.exact.probe(key, clause))
	}
	for i, left := len(x.lengths)-1, 2; i >= 0 && left > 0; i-- {
		if length := x.lengths[i].length; length <= len(key) {
			probes, left = append(probes, x.prefixes.probe(key[:length], clause)), left-1
		}
	}
	return probes
}

func (x *ruleIndex) get(pattern string) *Rule {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return x.prefixes.get([]byte(prefix))
	}
	return x.exact.get([]byte(pattern))
}

// set gives pattern a rule, or none, and returns the one that it had.
func (x *ruleIndex) set(pattern string, rule *Rule) (old *Rule) {
	if rule != nil {
		x.firstEnd = min(x.firstEnd, rule.until)
	}
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	if !isPrefix {
		return x.exact.set(pattern, rule)
	}
	before := x.prefixes.rules
	old = x.prefixes.set(prefix, rule)
	x.countLength(len(prefix), x.prefixes.rules-before)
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
	for _, rule := range slices.Collect(x.all) { // a removal moves others
		if rule.until <= now {
			x.set(rule.Pattern, nil)
		} else {
			x.firstEnd = min(x.firstEnd, rule.until)
		}
	}
}
