//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"time"

	"throttled/integration/harness"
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
	Except    *regexp.Regexp `help:"Leave out the faults whose names match."`
	Progress  time.Duration  `help:"The longest that a connected majority may grant nothing." default:"${progress}"`
	Mixed     string         `help:"Which clusters are formed on release 1 and upgraded among their faults (${enum})." enum:"some,all,none" default:"some"`
	KeepGoing bool           `help:"Go on after a round has failed."`
}

func (c campaign) round(seed uint64, faults []fault) round {
	// Those that can overlap come up twice as often, which makes more pairs of them.
	overlapping := with(ofNetwork|combines, faults)
	forOneNode := with(suitsOneNode, faults)
	faults = slices.Concat(faults, overlapping)
	r := round{seed: seed, size: 3, relaxed: seed%8 == 0, bound: c.Progress}
	r.mixed = c.Mixed == "all" || c.Mixed == "some" && seed%7 == 0
	r.pipeline, r.pace = c.Pipeline, c.Calls/int64(max(1, c.Faults))
	if seed%5 == 0 {
		r.size = 5
	}
	if seed%6 == 1 && !r.mixed && len(forOneNode) > 0 {
		r.size, faults = 1, forOneNode
	}
	if bearable := without(stallsRelease1, faults); r.mixed && len(bearable) > 0 {
		r.faults = withUpgrade(deal(bearable, c.Round, seed), r.size, seed)
	} else {
		r.faults, r.mixed = deal(faults, c.Round, seed), false
	}
	return r
}

// Run ends once every target is reached and the rounds under way are through.
func (c campaign) Run(ctx context.Context) error {
	if err := rig.Mountable(); err != nil {
		fmt.Println("leaving out the faults of the disk:", err)
	}
	if _, err := harness.Build("faults"); err != nil {
		return err
	}
	if _, err := harness.BuildRelease1(); errors.Is(err, harness.ErrNoHistory) && c.Mixed == "some" {
		fmt.Println("leaving out the clusters with release 1:", err)
		c.Mixed = "none"
	}
	faults := slices.DeleteFunc(catalogue(c.Only), func(f fault) bool { return c.Except != nil && c.Except.MatchString(f.name) })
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
			fmt.Printf("FAILED: %v\nto run it again, repeat the command with --seed %d --clusters 1\n", err, r.seed)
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
	fmt.Printf("\nIn %v, in the rounds that passed:\n%v", time.Since(start).Round(time.Second), sum)
	if failures > 0 {
		return fmt.Errorf("%d rounds failed", failures)
	}
	return nil
}
