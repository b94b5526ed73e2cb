//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

// calm is how long the clients have a sound cluster between faults.
const (
	calm        = 250 * time.Millisecond
	longestCalm = 4 * time.Second
	// fullLoadFor is how long into a fault the clients press on. One that takes
	// longer is short of processor time, and they would only keep it so.
	fullLoadFor = 4 * time.Second
)

// A round is the life of one cluster. Its seed fixes every choice that the test
// makes; how the nodes' threads interleave is up to the machine.
type round struct {
	seed    uint64
	size    int
	relaxed bool
	faults  []fault
	// pipeline is the most calls that a client sends at once, and pace how many should be answered for each fault.
	pipeline int
	pace     int64
	// binary is the server, if it is not the one of this checkout.
	binary string
}

// trial is a round under way.
type trial struct {
	*rig.Rig
	load *load

	mutex   sync.Mutex
	totals  totals
	journal strings.Builder
}

// run ends early, but still judges what has happened, if ctx ends.
func (r round) run(ctx context.Context) (totals, error) {
	config, kind := harness.Config{Binary: r.binary}, everything
	if r.relaxed {
		config.Args, kind = []string{"--durability", "relaxed"}, relaxedLedgers
	}
	t := &trial{totals: newTotals(1)}
	var err error
	if t.Rig, err = rig.Start(rig.Options{Size: r.size, Config: config, OwnDisks: rig.Mountable() == nil}); err == nil {
		t.load = startLoad(t.Rig, r.seed, kind, max(r.pipeline, shortPipeline))
		if err = t.inflictAll(ctx, r); err == nil {
			err = t.audit()
		}
	}
	t.Close()
	if t.load != nil {
		t.load.stop()
		err = errors.Join(t.load.judge(&t.totals), err)
	}
	if err = errors.Join(err, t.Crashes()); err != nil {
		err = fmt.Errorf("seed %d, %d nodes, relaxed %t: %w\n%s", r.seed, r.size, r.relaxed, err, t.KeepLogs(t.journal.String()))
	}
	return t.totals, err
}

func (t *trial) note(format string, args ...any) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	fmt.Fprintf(&t.journal, "%s %9.4f %s\n", time.Now().Format("15:04:05.000"), t.load.now().Seconds(), fmt.Sprintf(format, args...))
}

func (t *trial) inflictAll(ctx context.Context, r round) error {
	for i := 0; i < len(r.faults) && sleep(ctx, calm); i++ {
		for since := time.Now(); !r.relaxed && t.load.answered() < r.pace*int64(i+1) && time.Since(since) < longestCalm; {
			time.Sleep(calm / 4)
		}
		leader, err := t.Leader()
		if err != nil {
			return err
		}
		first, began := i, time.Now()
		t.load.easeAt.Store(int64(t.load.now() + fullLoadFor))
		f, beside := r.faults[i], make(chan error, 1)
		// Faults of the network go together with the next, if that can bear it.
		if next := i + 1; f.is(ofNetwork) && next < len(r.faults) && r.faults[next].is(combines) {
			go func(f fault, stream int) { beside <- t.inflict(f, leader, r.seed, stream) }(f, i)
			f, i = r.faults[next], next
		} else {
			beside <- nil
		}
		if err = errors.Join(t.inflict(f, leader, r.seed, i), <-beside); err == nil {
			err = t.AwaitHealth()
		}
		if err != nil {
			return fmt.Errorf("fault %d, %s: %w", i, f.name, err)
		}
		t.load.easeAt.Store(0)
		for _, f := range r.faults[first : i+1] {
			t.totals.longest[f.name] = max(t.totals.longest[f.name], time.Since(began))
		}
	}
	return t.load.awaitRefills()
}

func (t *trial) inflict(f fault, leader *rig.Machine, seed uint64, stream int) error {
	s := &scene{trial: t, leading: leader, random: rand.New(rand.NewPCG(seed, uint64(1000+stream)))}
	t.note("%s, while %v leads", f.name, leader)
	err := f.inflict(s)
	t.note("%s is over", f.name)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err == nil {
		t.totals.faults[f.name]++
	}
	return err
}

// audit has each node lead in turn, so that its own copy answers, and last reads what is on the disks.
func (t *trial) audit() error {
	t.load.stop()
	t.note("audit")
	for _, m := range t.Machines {
		if err := m.Lead(); err != nil {
			return err
		}
		if err := t.load.audit(m); err != nil {
			return err
		}
	}
	if t.Machines[0].Disk == nil {
		t.Kill(t.Machines...)
	} else if err := t.CutPower(nil, t.Machines...); err != nil {
		return err
	}
	if err := t.Launch(t.Machines...); err != nil {
		return err
	}
	return t.load.audit(t.Machines[0])
}
