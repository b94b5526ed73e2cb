//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"
)

const (
	ruleCount = 100_000
	ruleLimit = "token-bucket 1000 1d"
)

// A ruleSet is the pattern of each of ruleCount rules, given its number.
type ruleSet string

const (
	prefixRules ruleSet = "user:0000%07d*" // each covers ten of the million keys
	exactRules  ruleSet = "user:0000%08d"
)

// text is the argument of CL.RULE LOAD that gives every pattern the limit.
func (r ruleSet) text(limit string) string {
	var text strings.Builder
	for i := range ruleCount {
		fmt.Fprintf(&text, string(r)+" %s\n", i, limit)
	}
	return text.String()
}

func rulesSuite(b *bench) {
	among := func(name string, rules ruleSet, call string, keys int) comparison {
		c := comparison{name: name, ours: calling(call, keys), base: calling(take+ruleLimit, keys)}
		c.ours.rules = rules.text(ruleLimit)
		return c
	}
	byPrefix := among("by a prefix rule", prefixRules, take, million).want(0.8, 0)
	b.compare("Among 100,000 rules, in memory", "the limit inline, with no rules",
		byPrefix.piped(),
		byPrefix.single(),
		among("by an exact rule", exactRules, take, ruleCount).want(0.8, 0).piped(),
		among("inline, beside the rules", prefixRules, take+ruleLimit, million).piped())

	table := b.table("Single calls while 100,000 rules load over and over", "longest call", "bound       ", "longest with no loading")
	for _, d := range deployments {
		quiet := byPrefix.single().ours
		quiet.setup = d.setup
		loading := quiet
		loading.meanwhile, loading.otherRules = reloadRules, prefixRules.text(ruleLimit+" BURST 2000")
		table.row("loading rules, "+d.name, func() ([]string, error) {
			samples, err := b.rounds(loading, quiet)
			if err != nil {
				return nil, err
			}
			longest := latency(samples[0], 100)
			return []string{span(longest), within(longest, 50*time.Millisecond), span(latency(samples[1], 100))}, nil
		})
	}
}
