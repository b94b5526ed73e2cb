//go:build linux

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// saturated is the share of a core at which the generator, and not the server,
// may be what a row measures.
const saturated = 0.95

// sampleLife is how long rows may share a trial's samples. A machine's speed drifts.
const sampleLife = 20 * time.Second

// A comparison is a row that sets throttled beside a baseline.
type comparison struct {
	name        string
	ours, base  trial
	floor, goal float64 // for the ratio of calls a second; 0 is none
}

// rounds measures the trials in turn, and returns the samples of each.
func (b *bench) rounds(trials ...trial) ([][]*sample, error) {
	for _, t := range trials {
		if time.Since(b.measured[t]) > sampleLife {
			delete(b.samples, t)
		}
	}
	for round := range b.Rounds {
		for _, t := range trials {
			if len(b.samples[t]) > round {
				continue
			}
			s, err := b.measure(t)
			if err != nil && t.redis {
				err = fmt.Errorf("on Redis: %w", err)
			}
			if err != nil {
				return nil, err
			}
			b.samples[t], b.measured[t] = append(b.samples[t], s), time.Now()
		}
	}
	var all [][]*sample
	for _, t := range trials {
		all = append(all, b.samples[t])
	}
	return all, nil
}

// median picks the middle item by some figure, or the lower of the two.
func median[T any, F cmp.Ordered](items []T, by func(T) F) T {
	sorted := slices.SortedFunc(slices.Values(items), func(a, b T) int { return cmp.Compare(by(a), by(b)) })
	return sorted[(len(sorted)-1)/2]
}

// compare prints a table of calls a second. Of two figures in a cell, the
// second is the baseline's.
func (b *bench) compare(title, baseline string, rows ...comparison) {
	table := b.table(title+" (throttled / "+baseline+")",
		"calls a second   ", "ratio", "floor      ", "goal       ", "p50              ", "p99              ", "server CPU ", "load CPU   ", "note")
	for _, c := range rows {
		table.row(c.name, func() ([]string, error) {
			samples, err := b.rounds(c.base, c.ours)
			if err != nil {
				return nil, err
			}
			base, ours := median(samples[0], (*sample).Rate), median(samples[1], (*sample).Rate)
			pair := func(figure func(*sample) string) string { return figure(ours) + " / " + figure(base) }
			ratio := ours.Rate() / base.Rate()
			return []string{
				pair(func(s *sample) string { return count(s.Rate()) }),
				fmt.Sprintf("%.2fx", ratio),
				atLeast(ratio, c.floor),
				atLeast(ratio, c.goal),
				pair(func(s *sample) string { return span(s.Latency(50)) }),
				pair(func(s *sample) string { return span(s.Latency(99)) }),
				pair(func(s *sample) string { return percent(s.serverCPU) }),
				pair(func(s *sample) string { return percent(s.loadCPU) }),
				c.note(ours, base),
			}, nil
		})
	}
}

func (c comparison) note(ours, base *sample) string {
	var notes []string
	if max(ours.loadCPU, base.loadCPU) >= saturated {
		notes = append(notes, "GENERATOR SATURATED")
	}
	if c.ours.outcome != allGranted {
		notes = append(notes, percent(float64(ours.Denied)/float64(ours.Calls))+" denied")
	}
	if c.ours.durability != inMemory {
		notes = append(notes, "wrote "+size(ours.writtenBytes/ours.Elapsed.Seconds())+"/s")
	}
	return strings.Join(notes, "; ")
}
