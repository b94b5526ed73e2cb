package engine

import (
	"throttled/engine/call"
	"throttled/engine/limit"
	"throttled/engine/rules"
)

// mention is one place among the limits of a call. A check that two clauses share has two.
type mention struct {
	check  int
	clause *call.Clause
	rule   *rules.Rule
}

// fillDetail describes every limit of a call whose checks have been decided.
func fillDetail(w *workspace, c *call.Call) {
	c.Detail.Limits = make([]call.LimitState, len(w.mentions))
	clause := 0
	for i, m := range w.mentions {
		for &c.Clauses[clause] != m.clause {
			clause++
		}
		check, state := &w.checks[m.check], &c.Detail.Limits[i]
		*state = call.LimitState{Clause: clause, Limit: "UNLIMITED", Wait: check.wait, Reason: check.reason()}
		state.Capacity, state.Remaining = check.numbers()
		if m.rule != nil && (m.clause.Limit == nil || m.rule.Blocks()) {
			state.Rule, state.HasRule = m.rule.Pattern, true
		}
		if check.limit != nil {
			state.Limit = check.limit.String()
		} else if m.rule.Blocks() {
			state.Limit = "BLOCK"
		}
		if check.key != nil {
			state.Used, state.Reset = check.state.Used(), check.state.ResetIn()
		}
	}
}

func (c *check) reason() call.Reason {
	switch {
	case c.wait == 0:
		return call.HadRoom
	case c.limit == nil:
		return call.Blocked
	case c.wait == limit.Never:
		return call.CostTooLarge
	case c.state.LockedFor() > 0:
		return call.Penalty
	default:
		return call.OverLimit
	}
}
