//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// timing is what a fault cost.
type timing struct {
	// whole lasts from the start of the fault until every member has caught up, and recovery from its end until then.
	whole, recovery time.Duration
	// outage is the longest that a connected majority granted nothing.
	outage time.Duration
}

func (t timing) worst(other timing) timing {
	return timing{max(t.whole, other.whole), max(t.recovery, other.recovery), max(t.outage, other.outage)}
}

// totals counts a transaction as one call.
type totals struct {
	rounds int
	faults map[string]int
	// longest has the worst timing of each kind of fault.
	longest                 map[string]timing
	calls, refused, inDoubt int64
	// These are the calls that the groups, the meters and the ledgers have checked.
	linearized, metered, counted int64
	// shortLived are the checked calls on limits that a leader may answer before the commit.
	shortLived int64
	// These are of relaxed mode.
	forgotten   int64
	longestLoss time.Duration
}

func newTotals(rounds int) totals {
	return totals{rounds: rounds, faults: map[string]int{}, longest: map[string]timing{}}
}

func (t *totals) add(more totals) {
	for name, count := range more.faults {
		t.faults[name], t.longest[name] = t.faults[name]+count, t.longest[name].worst(more.longest[name])
	}
	t.rounds += more.rounds
	t.calls, t.refused, t.inDoubt = t.calls+more.calls, t.refused+more.refused, t.inDoubt+more.inDoubt
	t.linearized, t.metered, t.counted = t.linearized+more.linearized, t.metered+more.metered, t.counted+more.counted
	t.shortLived += more.shortLived
	t.forgotten, t.longestLoss = t.forgotten+more.forgotten, max(t.longestLoss, more.longestLoss)
}

func (t totals) checked() int64 { return t.linearized + t.metered + t.counted + t.shortLived }

func (t totals) faultCount() (sum int) {
	for _, count := range t.faults {
		sum += count
	}
	return sum
}

func (t totals) String() string {
	var text strings.Builder
	var all timing
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		longest := t.longest[name]
		all = all.worst(longest)
		fmt.Fprintf(&text, "%10d  %-34s over in at most %4.1f s, with no grant for at most %.1f s\n", t.faults[name], name, longest.whole.Seconds(), longest.outage.Seconds())
	}
	fmt.Fprintf(&text, "%10d  faults, in %d clusters\n", t.faultCount(), t.rounds)
	fmt.Fprintf(&text, "%10d  calls, of which %d got TRYAGAIN and %d UNCERTAIN or no reply\n", t.calls, t.refused, t.inDoubt)
	fmt.Fprintf(&text, "%10d  calls checked: %d for linearizability, %d against worst-case bounds, %d in ledgers, %d on short limits\n",
		t.checked(), t.linearized, t.metered, t.counted, t.shortLived)
	fmt.Fprintf(&text, "%10d  grants forgotten in relaxed mode, at most %v of them at once\n", t.forgotten, t.longestLoss.Round(100*time.Microsecond))
	fmt.Fprintf(&text, "%8.1f s  at most without a grant while a majority was connected\n", all.outage.Seconds())
	fmt.Fprintf(&text, "%8.1f s  at most from the end of a fault until every member had caught up\n", all.recovery.Seconds())
	return text.String()
}
