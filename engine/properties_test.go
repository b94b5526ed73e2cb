package engine_test

import (
	"fmt"
	"testing"
	"time"

	"throttled/engine"
	"throttled/engine/call"
)

// variants are the algorithms, and the buckets once more with WARMUP.
var variants = append([]string{"warming token-bucket", "warming leaky-bucket"}, algorithms...)

// variantTraffic returns calls on one limit.
func variantTraffic(d dice, variant string) *traffic {
	var algorithm string
	if _, err := fmt.Sscanf(variant, "warming %s", &algorithm); err != nil {
		algorithm = variant
	}
	g := newTraffic(d, algorithm)
	l := &g.limits[0]
	l.perCall = false
	if algorithm != variant {
		l.warmup = max(ms, min(year, pick(d, d.span(*l), 3*l.period)))
	}
	return g
}

// tentatively makes a call some time later, on a copy of the engine.
func (n *node) tentatively(later int64, line string) *call.Call {
	n.t.Helper()
	twin := newNode(n.t)
	defer twin.Close()
	twin.apply(n.dump())
	twin.now = n.now + later
	return twin.call("%s", line)
}

func (n *node) dump() (changes []byte) {
	for step := range engine.Shards {
		changes = n.Dump(step, changes)
	}
	return changes
}

func TestMostAdmittedInAnyPeriod(t *testing.T) {
	t.Parallel()
	eachOf(t, variants[:len(variants)-1], func(t *testing.T, variant string) {
		eachSeed(t, 20, func(t *testing.T, d dice) {
			n, g := newNode(t), variantTraffic(d, variant)
			type passage struct{ at, cost int64 }
			var passed []passage
			var largest int64
			for range 300 {
				n.now += g.pause(n.now)
				r := g.take()
				c := n.call("%s", r)
				g.last = c.Decision
				if c.Err == nil && !c.Limited {
					passed = append(passed, passage{n.now + c.Wait, r.clauses[0].cost})
					largest = max(largest, r.clauses[0].cost)
				}
			}
			l := g.limits[0]
			most := map[string]int64{
				"token-bucket": l.capacity() + l.count, "leaky-bucket": l.count + largest - 1,
				"fixed-window": 2 * l.count, "sliding-counter": 2 * l.count,
				"sliding-log": l.count, "sliding-window": l.count,
			}[l.algorithm]
			for _, first := range passed {
				var sum int64
				for _, p := range passed {
					if first.at <= p.at && p.at < first.at+l.period {
						sum += p.cost
					}
				}
				if sum > most {
					t.Fatalf("%s admitted %d in the period from %v, which is more than %d", l, sum, time.Duration(first.at-start), most)
				}
			}
		})
	})
}

// tellsTheTruth checks each reply by doing as it says, on a copy of the engine.
func tellsTheTruth(t *testing.T, g *traffic) {
	n := newNode(t)
	for range 60 {
		n.now += g.pause(n.now)
		g.change()
		r := g.take()
		c := n.call("%s", r)
		g.last = c.Decision
		if c.Err != nil {
			continue
		}
		if wait := call.RoundUp(c.Wait, time.Millisecond) * ms; c.Limited && wait > 0 {
			if n.tentatively(wait, r.String()).Limited || !n.tentatively(wait-ms, r.String()).Limited {
				t.Fatalf("at %v: %s -> %s, which is not when it first passes", time.Duration(n.now-start), r, render(c))
			}
		}
		if c.Remaining < 0 || c.Remaining > c.Limit {
			t.Fatalf("%s -> %s", r, render(c))
		}
		shown := r.clauses[c.Which]
		if shown.algorithm == "leaky-bucket" || shown.perCall || !g.oneIn(4) {
			continue
		}
		for extra := range int64(2) {
			if extra == 1 && shown.warmup != 0 && shown.algorithm == "token-bucket" && c.Remaining >= (shown.capacity()+2)/3 {
				continue // The bucket may be cold and full, and then passes more than it holds.
			}
			probe := fmt.Sprintf("PEEK %s %s COST %d", shown.key, shown.spec, c.Remaining+extra)
			if c.Remaining+extra > 0 && n.decide("%s", probe).Limited != (extra == 1) {
				t.Fatalf("%s -> %s, but %s -> %s", r, render(c), probe, n.reply("%s", probe))
			}
		}
	}
}

func TestWaitAndRemainingAreExact(t *testing.T) {
	t.Parallel()
	eachOf(t, variants, func(t *testing.T, variant string) {
		eachSeed(t, 6, func(t *testing.T, d dice) { tellsTheTruth(t, variantTraffic(d, variant)) })
	})
}

func TestWaitOfSeveralLimitsIsExact(t *testing.T) {
	t.Parallel()
	eachSeed(t, 40, func(t *testing.T, d dice) {
		g := variantTraffic(d, pick(d, variants...))
		g.limits = append(g.limits, d.spec(pick(d, algorithms...), g.extreme), d.spec(pick(d, algorithms...), g.extreme))
		tellsTheTruth(t, g)
	})
}

func TestDenialsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	eachOf(t, algorithms, func(t *testing.T, algorithm string) {
		eachSeed(t, 8, func(t *testing.T, d dice) {
			all, some, g := newNode(t), newNode(t), variantTraffic(d, algorithm)
			for range 300 {
				all.now += g.pause(all.now)
				some.now = all.now
				r := g.take()
				c := all.call("%s", r)
				g.last = c.Decision
				if !c.Limited || d.oneIn(4) {
					some.expect(render(c), "%s", r)
				}
			}
		})
	})
}

func TestSweepingChangesNoAnswer(t *testing.T) {
	t.Parallel()
	eachSeed(t, 20, func(t *testing.T, d dice) {
		kept, swept, g := newNode(t), newNode(t), newWorkload(d)
		for range 400 {
			swept.now += g.pause()
			if d.oneIn(2) {
				swept.sweep()
			}
			kept.now = swept.now
			if line := g.next(); line != "DBSIZE" {
				swept.expect(kept.reply("%s", line), "%s", line)
			}
		}
		swept.expectNothingLeft()
	})
}

func TestLateRefundFreesNothingOfALaterWindow(t *testing.T) {
	t.Parallel()
	eachOf(t, []string{"fixed-window", "sliding-log", "sliding-window", "sliding-counter"}, func(t *testing.T, algorithm string) {
		eachSeed(t, 100, func(t *testing.T, d dice) {
			// The second engine never sees the first grant, so it has all that a refund may free.
			n, without := newNode(t), newNode(t)
			l := d.spec(algorithm, false)
			l.count += 100
			if algorithm == "fixed-window" {
				l.from = start // or the first grant would move the later windows
			}
			n.now += d.span(l)
			grantedAt, cost := n.now, 1+d.Int64N(50)
			n.expect("0 ...", "TAKE k %s COST %d", l, cost)
			for range 1 + d.IntN(8) {
				n.now += d.span(l)
				without.now = n.now
				line := fmt.Sprintf("TAKE k %s COST %d", l, 1+d.Int64N(6))
				n.expect("0 ...", "%s", line)
				without.expect("0 ...", "%s", line)
			}
			n.decide("ADJUST k %s BY %d AGE %s", l, -cost, duration(n.now-grantedAt))
			for range 5 {
				without.now = n.now
				n.expect(without.reply("PEEK k %s", l), "PEEK k %s", l)
				n.now += d.span(l)
			}
		})
	})
}
