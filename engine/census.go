package engine

import (
	"cmp"
	"slices"
	"strconv"
)

// RuleCounts is a rule and one reading of its counts.
type RuleCounts struct {
	Rule   *Rule
	Counts Counts
}

// BusiestRules returns every rule, the one with the most calls first.
func (e *Engine) BusiestRules() []RuleCounts { return busiestFirst(e.Rules()) }

func busiestFirst(rules []*Rule) []RuleCounts {
	counted := make([]RuleCounts, len(rules))
	for i, rule := range rules {
		counted[i] = RuleCounts{rule, rule.Counts()}
	}
	slices.SortFunc(counted, func(a, b RuleCounts) int {
		if order := cmp.Compare(b.Counts.sum(), a.Counts.sum()); order != 0 {
			return order
		}
		return cmp.Compare(a.Rule.line, b.Rule.line)
	})
	return counted
}

func (c Counts) sum() uint64 { return c[Allowed] + c[Denied] + c[DeniedInShadow] }

// Census is the result of OpCensus: the counts of whichever engine decides calls.
type Census struct {
	// Source stands for that engine. Counts from two sources cannot be compared.
	Source int64
	// Time is when the counts were read, in Unix nanoseconds.
	Time  int64
	Calls Counts
	Rules []CountedLine
}

// CountedLine is the text of a rule, and its counts.
type CountedLine struct {
	Line   string
	Counts Counts
}

// The items of a census are rows of a label and counts: first the time and
// all calls, then the line and calls of each rule.
const censusRow = 1 + int(verdictCount)

func (r *run) census(c *Call) *Error {
	if !r.spend(maxEffort / 16) {
		return errEffort
	}
	row := func(label string, counts Counts) {
		c.Items = append(c.Items, label)
		for _, n := range counts {
			c.Items = append(c.Items, strconv.FormatUint(n, 10))
		}
	}
	c.Number = r.engine.source
	rules := r.liveRules()
	r.later(func() {
		var all Counts
		for _, counts := range r.engine.Counts() {
			for verdict, n := range counts {
				all[verdict] += n
			}
		}
		row(strconv.FormatInt(r.start, 10), all)
		for _, counted := range busiestFirst(rules)[:min(len(rules), int(max(0, c.N)))] {
			row(counted.Rule.line, counted.Counts)
		}
	})
	return nil
}

// Census reads the result of an OpCensus that did not fail.
func (r *Result) Census() Census {
	census := Census{Source: r.Number}
	for i := 0; i+censusRow <= len(r.Items); i += censusRow {
		row := CountedLine{Line: r.Items[i]}
		for verdict := range row.Counts {
			row.Counts[verdict], _ = strconv.ParseUint(r.Items[i+1+verdict], 10, 64)
		}
		if i == 0 {
			census.Time, _ = strconv.ParseInt(row.Line, 10, 64)
			census.Calls = row.Counts
		} else {
			census.Rules = append(census.Rules, row)
		}
	}
	return census
}
