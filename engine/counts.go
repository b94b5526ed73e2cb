package engine

import "sync/atomic"

// Verdict is what became of a call, for counting.
type Verdict uint8

// The verdicts. A call that is denied in shadow has been allowed as well.
const (
	Allowed Verdict = iota
	Denied
	DeniedInShadow
	verdictCount
)

func (v Verdict) String() string { return [...]string{"allowed", "denied", "shadow_denied"}[v] }

// Counts is a number of calls for each Verdict.
type Counts [verdictCount]uint64

type verdictCounts [verdictCount]atomic.Uint64

func (c *verdictCounts) read() Counts { return Counts{c[0].Load(), c[1].Load(), c[2].Load()} }

// Counts returns the calls whose keys have matched the rule on this engine since it was set.
func (r *Rule) Counts() Counts { return r.counts.read() }

// Counts returns the calls that this engine has decided, by the algorithm of
// the limit that each reply describes. BLOCK and UNLIMITED are under "none".
func (e *Engine) Counts() map[string]Counts {
	counts := map[string]Counts{"none": e.calls[algorithmCount].read()}
	for a := range algorithmCount {
		counts[a.String()] = e.calls[a].read()
	}
	return counts
}

func (r *run) countAlgorithm(c *claim, verdict Verdict) {
	if c.limit == nil {
		r.counts[algorithmCount][verdict]++
	} else {
		r.counts[c.limit.algorithm][verdict]++
	}
}

// eachClause visits one claim of each clause that a verdict is about: all of
// them for a grant, and for a denial those that denied.
func (r *run) eachClause(limited bool, visit func(*claim)) {
	var previous *Clause
	for i := range r.claims {
		if c := &r.claims[i]; c.clause != previous && (!limited || c.wait > 0) {
			previous = c.clause
			visit(c)
		}
	}
}

func verdictOf(c *Call) Verdict {
	if c.Limited {
		return Denied
	}
	return Allowed
}

func (r *run) count(call *Call, described *claim) {
	verdict := verdictOf(call)
	r.countAlgorithm(described, verdict)
	r.eachClause(call.Limited, func(c *claim) { r.countClause(c.clause, c.rule, verdict) })
}

func (r *run) countClause(clause *Clause, rule *Rule, verdict Verdict) {
	if rule != nil {
		rule.counts[verdict].Add(1)
	}
	if r.sampler.picks() {
		r.engine.busiest.add(clause, verdict, r.sampler.stride, r.now)
	}
}

func (r *run) countShadow(limited bool, described *claim) {
	verdict := Allowed
	if limited {
		verdict = DeniedInShadow
		r.countAlgorithm(described, verdict)
	}
	r.eachClause(limited, func(c *claim) { c.rule.counts[verdict].Add(1) })
}

// publishCounts adds the batch's counts to the engine's: one shared write for a batch, not for a call.
func (r *run) publishCounts() {
	for a := range r.counts {
		if r.counts[a] == [verdictCount]uint32{} {
			continue
		}
		for verdict, n := range r.counts[a] {
			if n != 0 {
				r.engine.calls[a][verdict].Add(uint64(n))
			}
		}
		r.counts[a] = [verdictCount]uint32{}
	}
}
