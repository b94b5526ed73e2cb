//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"throttled/integration/harness"
)

// keyCounts are close enough to catch a table just after it has doubled.
var keyCounts = []int{500_000, 700_000, million, 1_500_000, 2 * million, 3 * million, 5 * million, 7 * million}

func memorySuite(b *bench) {
	counts := append(slices.DeleteFunc(slices.Clone(keyCounts), func(n int) bool { return n >= b.MostKeys }), b.MostKeys)
	name := func(keys int) string { return count(float64(keys)) + " keys, resident" }
	counts = slices.DeleteFunc(counts, func(n int) bool { return !b.wants(name(n)) })
	c := versusRedis("", lasting, usualKey, b.MostKeys)
	ours := sync.OnceValues(func() ([]float64, error) { return bytesForEachKey(b, c.ours, counts) })
	redis := sync.OnceValues(func() ([]float64, error) { return bytesForEachKey(b, c.base, counts) })

	table := b.table("Resident bytes for each key, over those of the idle server", "throttled", "Redis  ", "floor      ", "goal       ")
	for i, n := range counts {
		table.row(name(n), func() ([]string, error) {
			o, ourErr := ours()
			r, redisErr := redis()
			if err := cmp.Or(ourErr, redisErr); err != nil {
				return nil, err
			}
			return []string{size(o[i]), size(r[i]), verdict("60 B", o[i] <= 60), verdict("46 B", o[i] <= 46)}, nil
		})
	}

	table = b.table("Heap allocations", "for each call", "bound       ")
	for _, c := range []comparison{usual("allocations").piped(), usual("allocations").single()} {
		table.row(c.name, func() ([]string, error) { return allocations(b, c.ours) })
	}

	b.table("Growing, then expiring", "allocations for each new key", "engine's longest pause", "bound       ", "longest PING, growing", "expiring", "resident: idle", "full   ", "expired").
		row(count(float64(b.MostKeys))+" keys, growing and expiring", func() ([]string, error) { return growAndExpire(b) })
}

// bytesForEachKey grows one server through the counts.
func bytesForEachKey(b *bench, t trial, counts []int) (each []float64, err error) {
	err = b.deploy(t.setup, func(d *deployment) error {
		idle, _, err := resident(d.target)
		if err != nil {
			return err
		}
		g, err := b.dial(d, trial{Shape: t.fill})
		if err != nil {
			return err
		}
		defer g.Close()
		held := 0
		for _, n := range counts {
			if err := b.send(g, n-held); err != nil {
				return err
			}
			held = n
			time.Sleep(warmUp) // Redis finishes a rehash in the background
			now, _, err := resident(d.target)
			if err := cmp.Or(err, expectKeys(d.target, n)); err != nil {
				return err
			}
			each = append(each, (now-idle)/float64(n))
		}
		return nil
	})
	return each, err
}

// allocated counts the target's heap allocations during work.
func allocated(d *deployment, work func() error) (float64, error) {
	before, err := infoNumber(d.target, "heap_objects_allocated")
	if err != nil {
		return 0, err
	}
	if err := work(); err != nil {
		return 0, err
	}
	after, err := infoNumber(d.target, "heap_objects_allocated")
	return after - before, err
}

func allocations(b *bench, t trial) (cells []string, err error) {
	err = b.prepared(t, func(d *deployment) error {
		var objects float64
		s, err := b.underLoad(d, t, func() (err error) {
			objects, err = allocated(d, func() error { return b.passTime(d, t) })
			return err
		})
		if err != nil {
			return err
		}
		// INFO and the server's timers allocate, so the count is never quite 0.
		each := objects / float64(s.Calls)
		cells = []string{fmt.Sprintf("%.5f", each), verdict("0.01", each < 0.01)}
		return nil
	})
	return cells, err
}

func growAndExpire(b *bench) (cells []string, err error) {
	// Keys must outlive the growth, even on a slow machine.
	life := limit{1, 1, 15 + b.MostKeys/million}
	t := calling(life.throttle(usualKey), b.MostKeys)
	err = b.deploy(t.setup, func(d *deployment) error {
		idle, _, err := resident(d.target)
		if err != nil {
			return err
		}
		var objects, full float64
		growing, err := longestPing(d.target, func() (err error) {
			objects, err = allocated(d, func() error { return b.fill(d, t.fill) })
			return cmp.Or(err, expectKeys(d.target, b.MostKeys))
		})
		if err != nil {
			return err
		}
		full, _, err = resident(d.target)
		if err != nil {
			return err
		}
		expiring, err := longestPing(d.target, func() error {
			defer time.Sleep(2 * time.Second) // for the memory to go back
			return await(d.target, func() error { return expectKeys(d.target, 0) })
		})
		expired, _, residentErr := resident(d.target)
		micros, infoErr := infoNumber(d.target, "engine_longest_pause_usec")
		pause := time.Duration(micros) * time.Microsecond
		cells = []string{
			fmt.Sprintf("%.5f", objects/float64(b.MostKeys)), span(pause), within(pause, 10*time.Millisecond),
			span(growing), span(expiring), size(idle), size(full), size(expired),
		}
		return cmp.Or(err, residentErr, infoErr)
	})
	return cells, err
}

// longestPing sends a PING every millisecond during work.
func longestPing(s *harness.Server, work func() error) (longest time.Duration, err error) {
	conn, err := s.Dial()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	ctx, stop := context.WithCancel(context.Background())
	var group errgroup.Group
	group.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			began := time.Now()
			if _, err := conn.Do("PING"); err != nil {
				return err
			}
			longest = max(longest, time.Since(began))
		}
		return nil
	})
	err = work()
	stop()
	err = cmp.Or(err, group.Wait())
	return longest, err
}
