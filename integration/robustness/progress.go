//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

// errNoProgress marks a cluster that could have served, or caught a member up, and did not in time.
var errNoProgress = errors.New("a connected majority makes no progress")

const (
	// progressBound allows for an election on the slowest disks, on a machine that runs several clusters.
	progressBound = 8 * time.Second
	probePause    = 100 * time.Millisecond
	reviewPause   = 25 * time.Millisecond
)

// progress checks all the time, during faults too, that calls are granted while
// a majority is connected. Each node has a probe: a client that asks for one
// grant after another, each of which needs a commit.
//
// A node is sound if it takes connections and the rig has not impaired it. A
// majority is connected if its nodes are sound and reach each other both ways.
// Some node then owes a grant. So does each single node that reaches every node
// that is in such a majority, since one of those must be the leader.
type progress struct {
	rig    *rig.Rig
	cancel context.CancelFunc
	done   sync.WaitGroup

	mutex sync.Mutex
	// bound is how long a grant may be owed. While it is 0 nothing is checked.
	bound     time.Duration
	listening []bool
	// nodes has the debt of each node, and cluster that of all together.
	nodes   []debt
	cluster debt
	longest time.Duration
	failure error
}

// debt is the wait for one grant.
type debt struct {
	// since is zero while no grant is owed.
	since time.Time
	// grantSent is when the latest call that was granted was sent.
	grantSent time.Time
}

// review returns for how long a grant has been owed.
func (d *debt) review(owed bool) time.Duration {
	if !owed {
		d.since = time.Time{}
		return 0
	}
	if d.since.IsZero() {
		d.since = time.Now()
	}
	return time.Since(d.since)
}

func (d *debt) settle(sent time.Time) {
	d.since = time.Now()
	if sent.After(d.grantSent) {
		d.grantSent = sent
	}
}

func startProgress(r *rig.Rig) *progress {
	ctx, cancel := context.WithCancel(context.Background())
	p := &progress{rig: r, cancel: cancel, listening: make([]bool, len(r.Machines)), nodes: make([]debt, len(r.Machines))}
	for _, m := range r.Machines {
		p.done.Go(func() {
			for sleep(ctx, reviewPause) {
				p.probe(ctx, m)
			}
		})
	}
	p.done.Go(func() {
		for sleep(ctx, reviewPause) {
			p.review()
		}
	})
	return p
}

// enforce starts the check.
func (p *progress) enforce(bound time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.bound = bound
}

func (p *progress) stop() {
	p.cancel()
	p.done.Wait()
}

// takeLongest returns the longest that a grant has been owed since the last call of it.
func (p *progress) takeLongest() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	longest := p.longest
	p.longest = 0
	return longest
}

// probe lasts as long as one connection.
func (p *progress) probe(ctx context.Context, m *rig.Machine) {
	conn, err := m.Dial()
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	p.setListening(m, true)
	defer p.setListening(m, false)
	conn.Timeout = time.Hour // A node that does not answer is still up, and still owes a grant.
	for more := true; more; more = sleep(ctx, probePause) {
		sent := time.Now()
		reply, err := conn.Do("CL.TAKE", "probe", "fixed-window", "1000000000", "365d")
		if err != nil {
			return
		}
		if reply.Matches("0 ...") {
			p.mutex.Lock()
			p.nodes[m.Index].settle(sent)
			p.cluster.settle(sent)
			p.mutex.Unlock()
		}
	}
}

func (p *progress) setListening(m *rig.Machine, listening bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.listening[m.Index] = listening
}

func (p *progress) review() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	connected := func(a, b int) bool {
		return p.listening[a] && p.listening[b] && !p.rig.Machines[a].Impaired() && !p.rig.Machines[b].Impaired() && p.rig.Network.Connected(a, b)
	}
	var members []int
	if p.bound > 0 {
		members = inMajority(len(p.nodes), connected)
	}
	p.judge("the cluster", p.cluster.review(len(members) > 0))
	for i, m := range p.rig.Machines {
		reachesAll := !slices.ContainsFunc(members, func(other int) bool { return !connected(i, other) })
		p.judge(m.String(), p.nodes[i].review(len(members) > 0 && reachesAll))
	}
}

func (p *progress) judge(who string, owedFor time.Duration) {
	p.longest = max(p.longest, owedFor)
	if owedFor > p.bound && p.failure == nil {
		p.failure = fmt.Errorf("%w: %s granted nothing in the %v from %s", errNoProgress, who, p.bound, time.Now().Add(-owedFor).Format(clockTime))
	}
}

// inMajority returns each of size nodes that is in some majority of which every two are connected.
func inMajority(size int, connected func(a, b int) bool) (members []int) {
	var extend func(group []int, next int)
	extend = func(group []int, next int) {
		if len(group) > size/2 {
			members = append(members, group...)
			return
		}
		for node := next; node < size; node++ {
			if connected(node, node) && !slices.ContainsFunc(group, func(other int) bool { return !connected(node, other) }) {
				extend(append(group, node), node+1)
			}
		}
	}
	extend(nil, 0)
	slices.Sort(members)
	return slices.Compact(members)
}

// err returns the first failure so far.
func (p *progress) err() error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.failure
}

// await waits until all who owe a grant have granted a call that is sent from
// now on, or the check has failed. It returns at once if no majority is connected.
func (p *progress) await() error {
	began := time.Now()
	unpaid := func(d debt) bool { return !d.since.IsZero() && d.grantSent.Before(began) }
	for waiting := true; waiting; time.Sleep(reviewPause) {
		p.review()
		p.mutex.Lock()
		waiting = p.failure == nil && (unpaid(p.cluster) || slices.ContainsFunc(p.nodes, unpaid))
		p.mutex.Unlock()
	}
	return p.err()
}

// awaitCatchUp gives each of the machines some time to apply all that any of them has applied by now.
func awaitCatchUp(machines []*rig.Machine, bound time.Duration) error {
	var target int64
	for _, m := range machines {
		target = max(target, m.Number("raft_applied_index"))
	}
	err := harness.Poll(bound, func() error {
		return rig.Each(machines, func(m *rig.Machine) error {
			if applied := m.Number("raft_applied_index"); applied < target {
				return fmt.Errorf("%v has applied entry %d, and not yet %d", m, applied, target)
			}
			return nil
		})
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errNoProgress, err)
	}
	return nil
}
