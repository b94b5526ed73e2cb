package engine_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"throttled/engine/call"
)

// BenchmarkRules times one call of a pipeline on a million keys, under the kinds of rule that people write.
func BenchmarkRules(b *testing.B) {
	const (
		key, digits = "user:000000000000", len("1000000")
		bucket      = "token-bucket 1000 1d"
	)
	for _, load := range []struct{ name, rules, line string }{
		{"one", "", "TAKE # " + bucket},
		{"other-shadow", "other:* " + bucket + " SHADOW", "TAKE # " + bucket},
		{"plan", "plan:pro token-bucket 100 1s AND fixed-window 1000000 month", "TAKE # RULE plan:pro"},
		{"three", "user:* token-bucket 100 1s PERCALL AND sliding-window 90000 1m AND fixed-window 10000000 month", "TAKE # COST 7"},
		{"site", "user:* " + bucket + "\nsite sliding-window 1000000000 1h", "TAKE # AND site"},
		{"shadow", "user:* " + bucket + "\nuser:* token-bucket 500 1d SHADOW", "TAKE #"},
		{"id", "", "TAKE # " + bucket + " ID x"},
	} {
		b.Run(load.name, func(b *testing.B) {
			n, batch := newNode(b), new(call.Batch)
			for rule := range strings.Lines(load.rules) {
				n.expect("OK", "SET %s", strings.TrimSpace(rule))
			}
			for range 64 {
				if err := addCall(batch, strings.Replace(load.line, "#", key, 1)); err != nil {
					b.Fatal(err)
				}
			}
			round := func() {
				n.now += 20_000
				for i := range batch.Calls {
					c := &batch.Calls[i]
					name := c.Clauses[0].Key
					strconv.AppendInt(name[:len(name)-digits], 1_000_000+rand.Int64N(1_000_000), 10)
					if c.ID != nil {
						c.ID = strconv.AppendInt(c.ID[:0], n.now, 16)
					}
				}
				n.Run(batch, n.now)
			}
			for range 30_000 {
				round()
			}
			// Other work on the machine only ever adds time, so a low percentile is steadier than the mean.
			const roundsPerSample = 100
			var samples []time.Duration
			for b.Loop() {
				began := time.Now()
				for range roundsPerSample {
					round()
				}
				samples = append(samples, time.Since(began))
			}
			slices.Sort(samples)
			if last := &batch.Calls[0]; last.Err != nil || last.Limited {
				b.Fatal("a call was not granted:", render(last))
			}
			b.ReportMetric(float64(samples[len(samples)/10])/(64*roundsPerSample), "ns/call")
		})
	}
}
