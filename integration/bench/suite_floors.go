//go:build linux

package main

import "strings"

// floorsSuite measures the work that has a speed target, in one short run.
func floorsSuite(b *bench) {
	b.compare("In memory and piped", "INCREX", commonRules()...)
}

// commonRules are the kinds of rule that people write most, each on a million keys.
func commonRules() []comparison {
	const (
		userRule = "user:* " + ruleLimit
		// The plan is the one in the rules file of docs/rules.md.
		plan = "plan:paid token-bucket 100 1s AND fixed-window 1000000 month"
		// This limits requests a second, tokens a minute and tokens a month.
		threeLimits = "user:* token-bucket 100 1s PERCALL AND sliding-window 90000 1m AND fixed-window 10000000 month"
	)
	row := func(name, call string, rules ...string) comparison {
		c := usual("in memory: "+name).instead(call, call)
		c.ours.rules = strings.Join(rules, "\n")
		return c
	}
	withSite := row("a user AND a site, by rule", take+"AND site", userRule, "site sliding-window 1000000000 1h")
	withSite.ours.liveKeys++
	return []comparison{
		row("one limit", take+ruleLimit).want(2.8, 4),
		row("one limit, a shadow for other keys", take+ruleLimit, "trial:* "+ruleLimit+" SHADOW").want(2.7, 4),
		row("a plan of two limits, by RULE", take+"RULE plan:paid", plan).want(2.2, 3),
		row("a rule of three limits, with COST", take+"COST 40", threeLimits).want(1.8, 2.5),
		withSite.want(1.7, 2.5),
		row("a rule and its shadow", take, userRule, "user:* token-bucket 500 1d SHADOW").want(1.5, 2.5),
	}
}
