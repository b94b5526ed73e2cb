//go:build linux

package main

import "time"

func latencySuite(b *bench) {
	var rows []comparison
	for _, d := range deployments {
		c := usual(d.name).on(d.setup)
		light := c.atRate(5000)
		rows = append(rows, light)
		if d.durability != strict {
			rows = append(rows, c.atRate(50_000))
		}
		if d.durability != inMemory {
			light.name += ", snapshots"
			rows = append(rows, light.both(func(t *trial) { t.meanwhile = takeSnapshots }))
		}
	}
	compareLatency(b, "A limit of a day", rows...)
}

// compareLatency prints a table of percentiles, for rows that have a fixed rate.
func compareLatency(b *bench, title string, rows ...comparison) {
	table := b.table(title+": single calls at a fixed rate, timed from when each was due (throttled / INCREX)",
		"p50              ", "p99              ", "p99.9            ", "longest          ", "answered a second")
	for _, c := range rows {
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
}

// latency is the median, over the rounds, of one percentile.
func latency(samples []*sample, percentile float64) time.Duration {
	of := func(s *sample) time.Duration { return s.Latency(percentile) }
	return of(median(samples, of))
}
