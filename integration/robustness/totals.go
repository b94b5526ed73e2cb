//go:build linux

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// totals counts a transaction as one call.
type totals struct {
	rounds int
	faults map[string]int
	// longest is the most time that a kind of fault took, until the cluster was sound again.
	longest                 map[string]time.Duration
	calls, refused, inDoubt int64
	// These are the calls that the groups, the meters and the ledgers have checked.
	linearized, metered, counted int64
	// longestOutage is the most time that a connected majority granted nothing, and longestRecovery the most that a mended cluster took to be whole.
	longestOutage, longestRecovery time.Duration
	// These are of relaxed mode.
	forgotten   int64
	longestLoss time.Duration
}

func newTotals(rounds int) totals {
	return totals{rounds: rounds, faults: map[string]int{}, longest: map[string]time.Duration{}}
}

func (t *totals) add(more totals) {
	for name, count := range more.faults {
		t.faults[name], t.longest[name] = t.faults[name]+count, max(t.longest[name], more.longest[name])
	}
	t.rounds += more.rounds
	t.longestOutage, t.longestRecovery = max(t.longestOutage, more.longestOutage), max(t.longestRecovery, more.longestRecovery)
	t.calls, t.refused, t.inDoubt = t.calls+more.calls, t.refused+more.refused, t.inDoubt+more.inDoubt
	t.linearized, t.metered, t.counted = t.linearized+more.linearized, t.metered+more.metered, t.counted+more.counted
	t.forgotten, t.longestLoss = t.forgotten+more.forgotten, max(t.longestLoss, more.longestLoss)
}

func (t totals) checked() int64 { return t.linearized + t.metered + t.counted }

func (t totals) faultCount() (sum int) {
	for _, count := range t.faults {
		sum += count
	}
	return sum
}

func (t totals) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.faults)) {
		fmt.Fprintf(&text, "%10d  %-34s over in at most %.1f s\n", t.faults[name], name, t.longest[name].Seconds())
	}
	fmt.Fprintf(&text, "%10d  faults, in %d clusters\n", t.faultCount(), t.rounds)
	fmt.Fprintf(&text, "%10d  calls, of which %d got TRYAGAIN and %d UNCERTAIN or no reply\n", t.calls, t.refused, t.inDoubt)
	fmt.Fprintf(&text, "%10d  calls checked: %d for linearizability, %d against worst-case bounds, %d in ledgers\n",
		t.checked(), t.linearized, t.metered, t.counted)
	fmt.Fprintf(&text, "%10d  grants forgotten in relaxed mode, at most %v of them at once\n", t.forgotten, t.longestLoss.Round(100*time.Microsecond))
	fmt.Fprintf(&text, "%8.1f s  at most without a grant while a majority was connected\n", t.longestOutage.Seconds())
	fmt.Fprintf(&text, "%8.1f s  at most from the end of a fault until every member had caught up\n", t.longestRecovery.Seconds())
	return text.String()
}
