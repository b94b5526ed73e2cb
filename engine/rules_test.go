package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/limit"
	"throttled/engine/rules"
)

func TestGoverningRuleAgreesWithASearchOfAll(t *testing.T) {
	t.Parallel()
	eachSeed(t, 20, func(t *testing.T, d dice) {
		type rule struct {
			pattern   string
			temporary bool
		}
		n, ends := newNode(t), map[rule]int64{}
		word := func() string { return strconv.FormatInt(1+d.Int64N(15), 2) }
		for range 300 {
			n.now += d.Int64N(2) * second
			r := rule{pick(d, word(), word()+"*", word()+"*", "*"), d.oneIn(2)}
			switch {
			case d.oneIn(3):
				n.decide("UNSET %s %s", r.pattern, map[bool]string{true: "TEMPORARY"}[r.temporary])
				delete(ends, r)
			case r.temporary:
				n.expect("OK", "SET %s BLOCK FOR 9s", r.pattern)
				ends[r] = n.now + 9*second
			default:
				n.expect("OK", "SET %s UNLIMITED", r.pattern)
				ends[r] = limit.Never
			}
			if d.oneIn(10) {
				n.sweep()
			}
			key, want, best := word(), "none", 0
			for r, end := range ends {
				prefix, isPrefix := strings.CutSuffix(r.pattern, "*")
				rank, text := 2*len(r.pattern), r.pattern+" UNLIMITED"
				if !isPrefix {
					rank = 100
				}
				if r.temporary {
					rank, text = rank+1, r.pattern+" BLOCK UNTIL ..."
				}
				if end > n.now && rank > best && (key == r.pattern || isPrefix && strings.HasPrefix(key, prefix)) {
					want, best = text, rank
				}
			}
			n.expect(want, "GET %s", key)
		}
	})
}

func (n *node) expectCounts(pattern string, layer rules.Layer, want call.Counts) {
	n.t.Helper()
	all := n.BusiestRules()
	counted := all[slices.IndexFunc(all, func(r engine.RuleCounts) bool { return r.Rule.Pattern == pattern && r.Rule.Layer == layer })]
	if rule, got := counted.Rule, counted.Counts; got != want {
		n.t.Fatalf("%s counts %v, not %v", rule, got, want)
	}
}

func TestShadowSeesGrantsAndCountsItsDenials(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		n.expect("OK", "SET k fixed-window 5 1h")
		n.expect("OK", "SET * %s 1 1h SHADOW", algorithm)
		for i := range 8 {
			n.decide("TAKE k LEASE %d ID %d", i, i)
		}
		n.expect("0 ...", "TAKE k LEASE 0 ID 0")
		n.decide("PEEK k")
		n.expectCounts("k", rules.Standing, call.Counts{call.Allowed: 5, call.Denied: 3})
		n.expectCounts("*", rules.Shadow, call.Counts{call.Allowed: 1, call.DeniedInShadow: 4})
		if got := n.Counts()[algorithm][call.DeniedInShadow]; got != 4 {
			n.t.Fatalf("the engine counts %d denials in shadow", got)
		}
		n.expect("1", "DEL k")
		n.expect("0 ...", "TAKE k token-bucket 1 1s LEASE 9")
		n.expectCounts("*", rules.Shadow, call.Counts{call.Allowed: 2, call.DeniedInShadow: 4})
	})
}

func TestShadowFollowsRefundsReleasesAndPlans(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.expect("OK", "SET plan sliding-log 5 1h AND concurrency 5 1m SHADOW")
	for _, line := range []string{
		"TAKE k RULE plan COST 5 LEASE a", "ADJUST k RULE plan BY -5", "RELEASE k a",
		"TAKE k RULE plan COST 5 LEASE b", "TAKE j RULE plan COST 5 LEASE b", "TAKE k RULE plan LEASE c",
	} {
		n.decide("%s", line)
	}
	n.expectCounts("plan", rules.Shadow, call.Counts{call.Allowed: 3, call.DeniedInShadow: 1})
}

func TestShadowsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	eachSeed(t, 10, func(t *testing.T, d dice) {
		with, without, w := newNode(t), newNode(t), newWorkload(d)
		with.expect("OK", "SET * UNLIMITED")
		without.expect("OK", "SET * UNLIMITED")
		for range 400 {
			with.now += w.pause()
			without.now = with.now
			if d.oneIn(10) {
				with.expect("OK", "SET %s %s SHADOW", w.pattern(), pick(d, w.limits...))
			}
			line := w.next()
			if name, _, _ := strings.Cut(line, " "); !slices.Contains([]string{"LOAD", "FILE", "LIST", "UNSET", "REPORT"}, name) {
				with.expect(without.reply("%s", line), "%s", line)
			}
		}
	})
}

func TestNumberOfRulesIsBounded(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	var text []byte
	for i := range rules.MaxRules {
		text = fmt.Appendf(text, "%d BLOCK\n", i)
	}
	load := func(text []byte) string {
		var b call.Batch
		b.AddQuery(&call.LoadRules{Text: text})
		n.run(&b)
		return render(&b.Calls[0])
	}
	n.expect("OK", "SET night BLOCK FOR 1s")
	if got := load(text); !matches(got, "ERR ...100000 rules") {
		t.Fatalf("one rule too many: %s", got)
	}
	n.expect("night ...", "LIST")
	n.now += second
	n.sweep()
	if load(text) != "OK" {
		t.Fatal("the most rules were refused")
	}
	n.expect("ERR ...100000 rules", "SET more BLOCK")
	n.expect("OK", "SET 7 UNLIMITED")
}
