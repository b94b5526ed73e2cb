//go:build linux

package main

import (
	"fmt"
	"time"
)

func latencySuite(b *bench) {
	table := b.table("Single calls at a fixed rate, timed from when each was due (throttled / INCREX)",
		"p50              ", "p99              ", "p99.9            ", "longest          ", "answered a second")
	add := func(c comparison) {
		table.row(c.name, func() (cells []string, err error) {
			samples, err := b.rounds(c.base, c.ours)
			if err != nil {
				return nil, err
			}
			base, ours := samples[0], samples[1]
			for _, percentile := range []float64{50, 99, 99.9, 100} {
				cells = append(cells, span(latency(ours, percentile))+" / "+span(latency(base, percentile)))
			}
			return append(cells, count(median(ours, (*sample).Rate).Rate())+" / "+count(median(base, (*sample).Rate).Rate())), nil
		})
	}
	for _, d := range deployments {
		at := func(rate int) comparison {
			name := fmt.Sprintf("%s, %s a second", d.name, count(float64(rate)))
			return usual(name).on(d.setup).both(func(t *trial) { t.Depth, t.rate = 1, rate })
		}
		light := at(5000)
		add(light)
		if d.durability != strict {
			add(at(50_000))
		}
		if d.durability != inMemory {
			light.name += ", snapshots"
			add(light.both(func(t *trial) { t.meanwhile = takeSnapshots }))
		}
	}
}

// latency is the median, over the rounds, of one percentile.
func latency(samples []*sample, percentile float64) time.Duration {
	of := func(s *sample) time.Duration { return s.Latency(percentile) }
	return of(median(samples, of))
}
