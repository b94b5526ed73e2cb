//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"throttled/integration/harness"
)

const electionStretch = 5

// A recovery is done to a deployment that holds a trial's keys. It returns the
// node that did the work.
type recovery func(b *bench, d *deployment, t trial) (node *harness.Server, took time.Duration, err error)

func recoverySuite(b *bench) {
	oneNode, threeNodes := setup{durability: strict}, setup{durability: strict, threeNodes: true}
	table := b.table("Recovery, strict", "time    ", "peak resident", "used_memory", "ratio", "bound    ")
	for _, keys := range slices.Compact([]int{million, b.MostKeys}) {
		for _, r := range []struct {
			name string
			setup
			run recovery
		}{
			{"restart after kill -9", oneNode, restart},
			{"snapshot under load", oneNode, snapshotUnderLoad},
			{"catch-up of a wiped node under load", threeNodes, catchUp},
		} {
			t := calling(lasting.throttle(usualKey), keys)
			t.setup = r.setup
			table.row(count(float64(keys))+" keys, "+r.name, func() ([]string, error) { return recovering(b, t, r.run) })
		}
	}

	t := usual("").on(threeNodes).ours
	b.table("From kill -9 of the leader to the next grant", "median ", "bound     ", "worst  ", "bound     ").
		row(fmt.Sprintf("failover, %d times", b.Failovers), func() ([]string, error) { return failovers(b, t) })

	table = b.table(fmt.Sprintf("Elections in %v of full load", electionStretch*b.Duration), "elections", "bound   ", "longest call")
	for _, d := range deployments {
		if d.threeNodes {
			table.row("elections, "+d.name, func() ([]string, error) { return elections(b, usual("").on(d.setup).ours) })
		}
	}
}

func recovering(b *bench, t trial, run recovery) (cells []string, err error) {
	err = b.prepared(t, func(d *deployment) error {
		node, took, err := run(b, d, t)
		if err != nil {
			return err
		}
		_, peak, residentErr := resident(node)
		used, infoErr := infoNumber(node, "used_memory")
		cells = []string{span(took), size(peak), size(used), fmt.Sprintf("%.2fx", peak/used), verdict("2x", peak < 2*used)}
		return cmp.Or(residentErr, infoErr, expectKeys(node, t.liveKeys))
	})
	return cells, err
}

func timed(work func() error) (time.Duration, error) {
	began := time.Now()
	err := work()
	return time.Since(began), err
}

func timedUnderLoad(b *bench, d *deployment, t trial, work func() error) (took time.Duration, err error) {
	_, err = b.underLoad(d, t, func() (err error) {
		took, err = timed(work)
		return err
	})
	return took, err
}

func restart(_ *bench, d *deployment, _ trial) (*harness.Server, time.Duration, error) {
	d.target.Kill()
	took, err := timed(d.target.Start)
	return d.target, took, err
}

func snapshotUnderLoad(b *bench, d *deployment, t trial) (*harness.Server, time.Duration, error) {
	if err := forgetPeak(d.target); err != nil {
		return nil, 0, err
	}
	took, err := timedUnderLoad(b, d, t, d.snapshot)
	return d.target, took, err
}

// catchUp lasts until the node votes again, under a new id.
func catchUp(b *bench, d *deployment, t trial) (*harness.Server, time.Duration, error) {
	node := d.Others(d.target)[0]
	oldID, err := voterAt(d.target, node.PeerAddr)
	if err != nil {
		return nil, 0, err
	}
	node.Kill()
	if err := os.RemoveAll(node.DataDir); err != nil {
		return nil, 0, err
	}
	took, err := timedUnderLoad(b, d, t, func() error {
		if err := node.Launch(); err != nil {
			return err
		}
		return await(node, func() error {
			id, err := voterAt(d.target, node.PeerAddr)
			if id == oldID {
				return errors.New("the wiped node's old id still votes")
			}
			return err
		})
	})
	return node, took, err
}

func voterAt(leader *harness.Server, peerAddr string) (id string, err error) {
	reply, err := do(leader, "CL.NODE", "LIST")
	for _, line := range reply.Strings() {
		if fields := strings.Fields(line); slices.Contains(fields, "address="+peerAddr) && slices.Contains(fields, "role=voter") {
			return fields[0], nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("%s does not vote", peerAddr))
}

func failovers(b *bench, t trial) ([]string, error) {
	var gaps []time.Duration
	err := b.prepared(t, func(d *deployment) error {
		for len(gaps) < b.Failovers && b.ctx.Err() == nil {
			gap, err := failover(d)
			if err != nil {
				return err
			}
			gaps = append(gaps, gap)
		}
		return b.ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	middle, worst := median(gaps, time.Duration.Seconds), slices.Max(gaps)
	return []string{span(middle), within(middle, 1250*time.Millisecond), span(worst), within(worst, 2*time.Second)}, nil
}

// failover kills the leader, calls a follower until it grants, and then makes
// the cluster whole again.
func failover(d *deployment) (time.Duration, error) {
	leader, err := d.Leader()
	if err != nil {
		return 0, err
	}
	survivor := d.Others(leader)[0]
	gap, err := timed(func() error {
		leader.Kill()
		return await(survivor, func() error {
			reply, err := do(survivor, strings.Fields(everyday.throttle("failover"))...)
			if err == nil && !reply.Matches("0 ...") {
				return fmt.Errorf("not a grant: %v", reply)
			}
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	err = d.Start()
	time.Sleep(time.Second) // for the old leader to catch up
	return gap, err
}

// elections counts terms, so an election that chose nobody counts too.
func elections(b *bench, t trial) (cells []string, err error) {
	t.stretch = electionStretch
	err = b.prepared(t, func(d *deployment) error {
		before, err := infoNumber(d.target, "raft_term")
		if err != nil {
			return err
		}
		s, loadErr := b.underLoad(d, t, func() error { return b.passTime(d, t) })
		after, err := infoNumber(d.target, "raft_term")
		if err != nil {
			return err
		}
		if loadErr != nil {
			return fmt.Errorf("with %g elections: %w", after-before, loadErr)
		}
		cells = []string{count(after - before), verdict("0", after == before), span(s.Latency(100))}
		return nil
	})
	return cells, err
}
