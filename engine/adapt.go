package engine

import (
	"math"
	"slices"
	"strconv"

	"throttled/engine/internal/feedback"
	"throttled/engine/internal/wide"
	"throttled/engine/syntax"
)

const fullScale = feedback.FullScale

// ParseLoad reads the argument called name as a load from 0 to 100, in hundredths.
func ParseLoad(name string, word []byte) (int64, *Error) {
	load, err := strconv.ParseFloat(string(word), 64)
	if err != nil || !(load >= 0 && load <= 100) {
		return 0, Invalidf("%s must be a number from 0 to 100, not %s", name, syntax.Show(word))
	}
	return int64(math.Round(load * 100)), nil
}

// scaleName returns the name of the record that holds an ADAPT rule's controller.
func (r *run) scaleName(rule *Rule) []byte {
	return r.keep(append(appendBytes(append(r.draft(), scalePiece), rule.Pattern), byte(rule.Layer)))
}

func (r *run) scaleOf(rule *Rule) int64 {
	if !rule.adapts {
		return fullScale
	}
	record, _ := r.getLive(r.scaleName(rule))
	return feedback.ScaleIn(record, r.now)
}

// scaled returns limit with its count and burst at a scale.
func (r *run) scaled(limit *Limit, scale int64) *Limit {
	if scale == fullScale {
		return limit
	}
	apply := func(n int64) int64 {
		return max(wide.Mul(n, scale).Floor(fullScale), wide.Mul(n, feedback.LeastScale).Ceil(fullScale))
	}
	l := extend(&r.limits)
	*l = *limit
	if l.count = apply(l.count); l.algorithm == TokenBucket {
		l.size = apply(l.size)
	}
	l.encode()
	return l
}

func bandOf(rule *Rule) feedback.Band {
	bursty := slices.ContainsFunc(rule.limits, func(l Limit) bool { return l.algorithm == SlidingWindow })
	// No report can be above a band that ends at 100, but a service that reports 100 has to be relieved.
	high := min(int64(rule.high), feedback.FullLoad-1)
	return feedback.Band{Low: min(int64(rule.low), high), High: high, Bursty: bursty}
}

// report passes a load to each ADAPT rule of a pattern.
func (r *run) report(c *Call) *Error {
	for layer := range layerCount {
		rule := r.engine.rules.layers[layer].get(string(c.Text))
		if rule == nil || !rule.adapts || rule.until <= r.now {
			continue
		}
		name := r.scaleName(rule)
		record, _ := r.getLive(name)
		controller := feedback.Decode(record)
		controller.Report(bandOf(rule), c.N, r.now)
		r.put(name, r.keep(controller.AppendTo(r.draft())), r.now+feedback.Lifetime)
	}
	if len(r.puts) == 0 {
		return Invalidf("pattern %s has no rule with ADAPT: give the pattern exactly as it was set", syntax.Show(c.Text))
	}
	// Shedding load must work at the memory cap too, and there is one small record for a rule.
	r.commitRegardless()
	return nil
}
