package engine

import (
	"slices"
	"strings"
)

// ruleIndex finds the rules of one layer. The zero value is empty.
type ruleIndex struct {
	// exact is by key, and prefixes by the pattern without its star.
	exact, prefixes ruleTable
	// lengths are those of the prefixes.
	lengths lengthSet
	// ranges has those of the exact rules whose patterns end in an address range.
	ranges rangeIndex
	size   rulesSize
	// firstEnd is no later than the end of any rule.
	firstEnd int64
}

// lengthSet is the lengths of some texts, shortest first. There are few, so
// finding the texts that a key starts with costs a few lookups however many there are.
type lengthSet []struct{ length, texts int }

// count records that change more texts have a length.
func (s *lengthSet) count(length, change int) {
	i := 0
	for i < len(*s) && (*s)[i].length < length {
		i++
	}
	if i == len(*s) || (*s)[i].length != length {
		*s = slices.Insert(*s, i, lengthSet{{length: length}}...)
	}
	(*s)[i].texts += change
	if (*s)[i].texts == 0 {
		*s = slices.Delete(*s, i, i+1)
	}
}

func (x *ruleIndex) len() int { return int(x.size.rules) }

func (x *ruleIndex) all(yield func(*Rule) bool) {
	for _, slots := range [...][]slot[struct{}]{x.exact.slots, x.prefixes.slots} {
		for _, slot := range slots {
			if slot.rule != nil && !yield(slot.rule) {
				return
			}
		}
	}
}

// match returns the exact rule for key, or else the one with the longest prefix, of those in view.
func (x *ruleIndex) match(key []byte, v view) *Rule {
	if rule := x.exact.get(key); v.sees(rule) {
		return rule
	}
	for i := len(x.lengths) - 1; i >= 0; i-- {
		if length := x.lengths[i].length; length <= len(key) {
			if rule := x.prefixes.get(key[:length]); v.sees(rule) {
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
	if prefix, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
		before := x.prefixes.rules
		old = x.prefixes.set(prefix, rule)
		x.lengths.count(len(prefix), x.prefixes.rules-before)
	} else {
		old = x.exact.set(pattern, rule)
		x.ranges.replace(pattern, old, rule)
	}
	x.size = x.size.plus(sizeOf(rule)).minus(sizeOf(old))
	return old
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
