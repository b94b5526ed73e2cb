package engine

import (
	"throttled/engine/call"
	"throttled/engine/internal/auxiliary"
	"throttled/engine/internal/stats"
	"throttled/engine/rules"
)

// take runs OpTake, OpPeek and OpAdjust.
func take(r *run, c *call.Call) *call.Error {
	w, ids := &r.work, auxiliary.IDs{Tx: r.tx}
	v := resolver{rules: r.rules, work: w, call: c}
	err := v.enforced()
	// A retry gets its first reply even if its rule has gone since.
	if c.ID != nil && !v.blocked && ids.Replay(c) {
		if c.Detail != nil && err == nil {
			fillDetail(w, c)
		}
		return c.Err
	}
	if err != nil {
		return err
	}
	if err := w.checks.decide(c, &c.Decision, r.tx.Now); err != nil {
		return call.AsInvalid(err)
	}
	described := w.checks.describe(&c.Decision)
	if c.Detail != nil {
		fillDetail(w, c)
	}
	if c.Op == call.OpPeek {
		return nil
	}
	if !c.Limited {
		stageGrant(r, c)
	}
	if err := w.commit(); err != nil {
		return err
	}
	if c.Op == call.OpTake && !c.Retry {
		countTake(r, c, described)
	}
	if !c.Limited && r.rules.HasShadows() {
		takeInShadow(r, c)
	}
	return nil
}

// stageGrant stages what a grant stores beside its keys: its leases and its ID.
func stageGrant(r *run, c *call.Call) {
	leases := stageLeases(r, c)
	if c.ID != nil {
		auxiliary.IDs{Tx: r.tx}.Remember(c, leases, r.engine.Format())
	}
}

// takeInShadow puts a granted call to the shadow rules. Whatever goes wrong there stays there.
func takeInShadow(r *run, c *call.Call) {
	hasShadow := false
	for i := range c.Clauses {
		hasShadow = r.shadowOf(&c.Clauses[i]) != nil || hasShadow
	}
	if !hasShadow {
		return
	}
	w := &r.work
	defer r.tx.Discard()
	w.reset(true)
	v := resolver{rules: r.rules, work: w, call: c}
	if v.shadowed() != nil || len(w.checks) == 0 {
		return
	}
	var d call.Decision
	once := &r.shadowCall
	once.Op, once.Within, once.Age = c.Op, c.Within, c.Age
	once.Mode = min(c.Mode, call.Reserve) // A shadow cannot try again.
	if w.checks.decide(once, &d, r.tx.Now) != nil {
		return
	}
	var denier *check
	if d.Limited {
		denier = w.checks.describe(&d)
	} else {
		stageLeases(r, c)
	}
	if w.commit() != nil || c.Op != call.OpTake {
		return
	}
	if d.Limited {
		countAlgorithm(r, denier, call.DeniedInShadow)
	}
	eachCountedClause(w.checks, d.Limited, func(check *check) { r.tally.Add(check.rule, d.Limited) })
}

func verdictOf(c *call.Call) call.Verdict {
	if c.Limited {
		return call.Denied
	}
	return call.Allowed
}

func countTake(r *run, c *call.Call, described *check) {
	countAlgorithm(r, described, verdictOf(c))
	eachCountedClause(r.work.checks, c.Limited, func(check *check) { countClause(r, c, check.clause, check.rule) })
}

func countAlgorithm(r *run, described *check, verdict call.Verdict) {
	if described.limit == nil {
		r.recorder.CountCall(stats.NoAlgorithm, verdict)
	} else {
		r.recorder.CountCall(described.limit.Algorithm(), verdict)
	}
}

// eachCountedClause visits one check of each clause that a verdict is about: all of them for a grant, and for a denial those that denied.
func eachCountedClause(all checks, limited bool, visit func(*check)) {
	var previous *call.Clause
	for i := range all {
		if c := &all[i]; c.clause != previous && (!limited || c.wait > 0) {
			previous = c.clause
			visit(c)
		}
	}
}

func countClause(r *run, c *call.Call, clause *call.Clause, rule *rules.Rule) {
	r.tally.Add(rule, c.Limited)
	r.recorder.CountKey(clause.Key, clause.Lookup.KeyHash, verdictOf(c), r.tx.Now)
}
