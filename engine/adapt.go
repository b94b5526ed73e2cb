package engine

import (
	"math"
	"strconv"

	"throttled/engine/internal/wide"
	"throttled/engine/syntax"
)

const (
	fullScale  = 1_000_000_000
	leastScale = fullScale / 10
	// silence is how long an ADAPT rule goes without a report before it climbs back.
	silence = 30 * second
	// climbTime is enough for the steps from leastScale to fullScale.
	climbTime = 14 * second

	noReport = -1
)

// ParseLoad reads the argument called name as a load from 0 to 100, in hundredths.
func ParseLoad(name string, word []byte) (int64, *Error) {
	load, err := strconv.ParseFloat(string(word), 64)
	if err != nil || !(load >= 0 && load <= 100) {
		return 0, Invalidf("%s must be a number from 0 to 100, not %s", name, syntax.Show(word))
	}
	return int64(math.Round(load * 100)), nil
}

// adaptation is the state of an ADAPT rule. Only a report writes it: the steps
// that fall due in between follow from the time, alike on every node.
type adaptation struct {
	scale int64
	// peak is the highest load reported since the last step.
	peak                  int64
	steppedAt, reportedAt int64
}

func (r *run) adaptationOf(rule *Rule) (name []byte, a adaptation) {
	name = r.keep(append(appendBytes(append(r.draft(), scalePiece), rule.Pattern), byte(rule.Layer)))
	value, _ := r.getLive(name)
	if value == nil {
		return name, adaptation{scale: fullScale, peak: noReport}
	}
	in := reader{rest: value}
	a = adaptation{in.int64(), in.int64(), in.int64(), in.int64()}
	if a.peak != noReport && r.now >= a.steppedAt+second {
		a.step(rule, a.steppedAt+second)
	}
	for at := a.reportedAt + silence; at <= r.now; at += second {
		a.climb()
		a.steppedAt = at
	}
	return name, a
}

func (a *adaptation) step(rule *Rule, at int64) {
	if a.peak > int64(rule.high) {
		a.scale = max(a.scale*8/10, leastScale)
	} else if a.peak < int64(rule.low) {
		a.climb()
	}
	a.peak, a.steppedAt = noReport, at
}

func (a *adaptation) climb() { a.scale = min(a.scale*12/10, fullScale) }

func (r *run) scaleOf(rule *Rule) int64 {
	if !rule.adapts {
		return fullScale
	}
	_, a := r.adaptationOf(rule)
	return a.scale
}

// scaled returns limit with its count and burst at a scale.
func (r *run) scaled(limit *Limit, scale int64) *Limit {
	if scale == fullScale {
		return limit
	}
	apply := func(n int64) int64 {
		return max(wide.Mul(n, scale).Floor(fullScale), wide.Mul(n, leastScale).Ceil(fullScale))
	}
	l := extend(&r.limits)
	*l = *limit
	if l.count = apply(l.count); l.algorithm == TokenBucket {
		l.size = apply(l.size)
	}
	l.encode()
	return l
}

// report passes a load to each ADAPT rule of a pattern.
func (r *run) report(c *Call) *Error {
	for layer := range layerCount {
		rule := r.engine.rules.layers[layer].get(string(c.Text))
		if rule == nil || !rule.adapts || rule.until <= r.now {
			continue
		}
		name, a := r.adaptationOf(rule)
		a.peak, a.reportedAt = max(a.peak, c.N), r.now
		if r.now >= a.steppedAt+second {
			a.step(rule, r.now)
		}
		value := appendInt64(appendInt64(appendInt64(appendInt64(r.draft(), a.scale), a.peak), a.steppedAt), a.reportedAt)
		r.put(name, r.keep(value), r.now+silence+climbTime)
	}
	if len(r.puts) == 0 {
		return Invalidf("pattern %s has no rule with ADAPT: give the pattern exactly as it was set", syntax.Show(c.Text))
	}
	// Shedding load must work at the memory cap too, and there is one small record for a rule.
	r.commitRegardless()
	return nil
}
