package engine

import (
	"strconv"
	"time"

	"throttled/engine/syntax"
)

// maxShownLeases bounds the leases that OpInspect names.
const maxShownLeases = 100

func milliseconds(ns int64) string { return strconv.FormatInt(RoundUp(ns, time.Millisecond), 10) }

func (r *run) inspect(c *Call) *Error {
	clause := &c.Clauses[0]
	field := func(label, value string) {
		r.spend(len(label) + len(value))
		c.Items = append(c.Items, label, value)
	}
	if r.effort > maxEffort {
		return errEffort
	}
	k := r.open(clause, false)
	field("key", string(clause.Key))
	field("ttl_ms", milliseconds(max(0, k.expires-r.now)))
	showRule := func(label, scaleLabel string, rule *Rule) {
		if rule != nil {
			if field(label, rule.line); rule.adapts {
				field(scaleLabel, strconv.FormatFloat(float64(r.scaleOf(rule))/fullScale, 'f', -1, 64))
			}
		}
	}
	showRule("rule", "scale", r.engine.rules.governing(clause.Key, view{now: r.now}))
	showRule("shadow", "shadow_scale", r.engine.rules.shadowing(clause))

	claims := r.loadAll(k)
	for i, claim := range claims {
		n := ":" + strconv.Itoa(i)
		field("limit"+n, claim.limit.String())
		field("used"+n, strconv.FormatInt(claim.gauge().capacity-claim.step().remaining(&claim.state), 10))
		field("remaining"+n, strconv.FormatInt(claim.remaining(), 10))
		field("reset_ms"+n, milliseconds(claim.resetIn()))
		if claim.locked() {
			field("locked_ms"+n, milliseconds(claim.lockedUntil-r.now))
		}
	}

	shown, apart := 0, int64(0)
	showLease := func(_, name []byte, h holding) bool {
		field("lease:"+strconv.Itoa(shown), syntax.Quote(name)+" COST "+strconv.FormatInt(h.units, 10)+" ends in "+milliseconds(h.expires-r.now)+"ms")
		shown++
		return shown < maxShownLeases
	}
	for _, claim := range claims {
		if claim.limit.algorithm == Concurrency {
			for n, h := range claim.notedLeases {
				showLease(nil, n.name(), h)
			}
			apart += claim.unitsApart()
		}
	}
	if apart > 0 {
		r.spend(maxEffort / 256) // for the walk through a shard
	}
	r.leasesApart(clause, false, apart, showLease)
	return nil
}
