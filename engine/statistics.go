package engine

import (
	"cmp"
	"slices"

	"throttled/engine/call"
	"throttled/engine/rules"
)

// Counts returns the calls that this engine has decided, by the algorithm of
// the limit that each reply describes. BLOCK and UNLIMITED are under "none".
func (e *Engine) Counts() map[string]call.Counts { return e.totals.ByAlgorithm() }

// RuleCounts is a rule, and one reading of the calls that this engine has decided under it since it was set.
type RuleCounts struct {
	Rule   *rules.Rule
	Counts call.Counts
}

// BusiestRules returns every rule, the one with the most calls first.
func (e *Engine) BusiestRules() []RuleCounts { return busiestFirst(e.Rules()) }

func busiestFirst(all []*rules.Rule) []RuleCounts {
	counted := make([]RuleCounts, len(all))
	for i, rule := range all {
		denial := call.Denied
		if rule.Layer == rules.Shadow {
			denial = call.DeniedInShadow
		}
		counted[i].Rule, counted[i].Counts[call.Allowed], counted[i].Counts[denial] = rule, rule.Allowed.Load(), rule.Denied.Load()
	}
	sum := func(c call.Counts) uint64 { return c[call.Allowed] + c[call.Denied] + c[call.DeniedInShadow] }
	slices.SortFunc(counted, func(a, b RuleCounts) int {
		if order := cmp.Compare(sum(b.Counts), sum(a.Counts)); order != 0 {
			return order
		}
		return cmp.Compare(a.Rule.String(), b.Rule.String())
	})
	return counted
}

// effortOfSummary is what a reading of the counts is charged, so that one batch has only a few.
const effortOfSummary = maxEffort / 16

func statistics(r *run, c *call.Call) *call.Error {
	if !r.effort.spend(effortOfSummary) {
		return errEffort
	}
	q, all := c.Query.(*call.Statistics), r.rules.Listed(r.tx.Now)
	r.later(func() {
		q.Result = call.StatisticsResult{Source: r.engine.source, Time: r.tx.Start}
		for _, counts := range r.engine.Counts() {
			for verdict, n := range counts {
				q.Result.Calls[verdict] += n
			}
		}
		for _, counted := range busiestFirst(all)[:min(len(all), int(max(0, q.Rules)))] {
			q.Result.Rules = append(q.Result.Rules, call.RuleCalls{Line: counted.Rule.String(), Calls: counted.Counts})
		}
	})
	return nil
}

func top(r *run, c *call.Call) *call.Error {
	if !r.effort.spend(effortOfSummary) {
		return errEffort
	}
	q := c.Query.(*call.Top)
	r.later(func() { q.Result = r.engine.totals.Top(q, r.tx.Start) })
	return nil
}
