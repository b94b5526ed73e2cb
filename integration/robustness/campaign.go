//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"throttled/integration/robustness/rig"
)

// campaign is rounds side by side, each with the next seed.
type campaign struct {
	Duration  time.Duration  `help:"Run for at least this long."`
	Faults    int            `help:"Inflict at least this many faults." default:"100"`
	Calls     int64          `help:"Check at least this many calls."`
	Clusters  int            `help:"How many clusters run at once." default:"4"`
	Round     int            `help:"How many faults each cluster lives through." default:"20"`
	Pipeline  int            `help:"The most calls that a client sends at once." default:"400"`
	Seed      uint64         `help:"The seed of the first round (default: random)."`
	Only      *regexp.Regexp `help:"Draw only the faults whose names match."`
	KeepGoing bool           `help:"Go on after a round has failed."`
}

func (c campaign) round(seed uint64, faults []fault) round {
	// Those that can overlap come up twice as often, which makes more pairs of them.
	overlapping := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.is(ofNetwork | combines) })
	faults = slices.Concat(faults, overlapping)
	r := round{seed: seed, size: 3, relaxed: seed%8 == 0, faults: deal(faults, c.Round, seed)}
	r.pipeline, r.pace = c.Pipeline, c.Calls/int64(max(1, c.Faults))
	if seed%5 == 0 {
		r.size = 5
	}
	return r
}

// Run ends once every target is reached and the rounds under way are through.
func (c campaign) Run(ctx context.Context) error {
	if err := rig.Mountable(); err != nil {
		fmt.Println("leaving out the faults of the disk:", err)
	}
	faults := catalogue(c.Only)
	if len(faults) == 0 {
		return errors.New("no fault has such a name")
	}
	if c.Seed == 0 {
		c.Seed = uint64(rand.Uint32())
	}
	fmt.Printf("%d kinds of fault, from seed %d\n", len(faults), c.Seed)
	ctx, enough := context.WithCancel(ctx)
	defer enough()
	start, sum := time.Now(), newTotals(0)
	var mutex sync.Mutex
	var failures int
	next := func() round {
		mutex.Lock()
		defer mutex.Unlock()
		c.Seed++
		return c.round(c.Seed-1, faults)
	}
	record := func(r round, t totals, err error) {
		mutex.Lock()
		defer mutex.Unlock()
		if err != nil {
			failures++
			fmt.Printf("FAILED: %v\nto run it again: faults --seed %d --round %d --pipeline %d --faults 1 --clusters 1\n", err, r.seed, c.Round, c.Pipeline)
		} else {
			sum.add(t)
			fmt.Printf("%6.0f s: %d faults and %d checked calls so far\n", time.Since(start).Seconds(), sum.faultCount(), sum.checked())
		}
		if err != nil && !c.KeepGoing || time.Since(start) >= c.Duration && sum.faultCount() >= c.Faults && sum.checked() >= c.Calls {
			enough()
		}
	}
	var clusters sync.WaitGroup
	for range c.Clusters {
		clusters.Go(func() {
			for ctx.Err() == nil {
				r := next()
				t, err := r.run(ctx)
				record(r, t, err)
			}
		})
	}
	clusters.Wait()
	if fmt.Printf("\nIn %v, in the rounds that passed:\n%v", time.Since(start).Round(time.Second), sum); failures > 0 {
		return fmt.Errorf("%d rounds failed", failures)
	}
	return nil
}

// totals counts a transaction as one call.
type totals struct {
	rounds int
	faults map[string]int
	// longest is the most time that a kind of fault took, until the cluster was sound again.
	longest                 map[string]time.Duration
	calls, refused, inDoubt int64
	// These are the calls that the groups, the meters and the ledgers have checked.
	linearized, metered, counted int64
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
		fmt.Fprintf(&text, "%10d  %-32s over in at most %.1f s\n", t.faults[name], name, t.longest[name].Seconds())
	}
	fmt.Fprintf(&text, "%10d  faults, in %d clusters\n", t.faultCount(), t.rounds)
	fmt.Fprintf(&text, "%10d  calls, of which %d got TRYAGAIN and %d UNCERTAIN or no reply\n", t.calls, t.refused, t.inDoubt)
	fmt.Fprintf(&text, "%10d  calls checked: %d for linearizability, %d against worst-case bounds, %d in ledgers\n",
		t.checked(), t.linearized, t.metered, t.counted)
	fmt.Fprintf(&text, "%10d  grants forgotten in relaxed mode, at most %v of them at once\n", t.forgotten, t.longestLoss.Round(100*time.Microsecond))
	return text.String()
}
