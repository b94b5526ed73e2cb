//go:build linux

package scenario

import (
	"crypto/tls"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

// These scenarios check that time-outs stretch for slow work, and only for that.

func init() {
	register("quick-failover", "quick hosts fail over in 1.25 s as a rule and 2 s at worst, and without a majority the error comes after about 2 s", quickFailover)
	register("quick-handover", "a planned handover holds calls up only briefly, though short-lived grants have just been given", quickHandover)
	register("distant-failovers", "when one of three nodes 150 ms apart dies, no call that is sent a round trip later fails", distantFailovers)
	register("slow-syncs-unmeasured", "an idle cluster whose syncs have come to take 150 ms elects a leader within 8 s", unmeasuredDisks)
	register("slower-with-flag", "with --election-timeout, nodes 500 ms apart with syncs of 300 ms fail over without an error", slowerWithFlag)
	register("distant-compaction", "a follower 150 ms away is sent no snapshot while the leader compacts its log under load", distantCompaction)
	register("large-writes-queue", "large writes that come together over links of 100 Mbit/s all commit, and others are served", largeWritesQueue)
	register("peer-port-handshakes", "a flood of handshakes on the peer port causes no election and holds nobody up", peerPortHandshakes)
}

// failOver kills the leader, and returns how long a follower then takes to grant a call. It starts the node again.
// The call is sent once the news has had time to arrive, since one that is on its way to a dead leader can only get UNCERTAIN.
func failOver(s *stage, r *rig.Rig, newsDelay time.Duration) time.Duration {
	leader, err := r.Leader()
	s.must(err)
	conn := s.dial(r.Others(leader)[0])
	leader.Kill()
	killed := time.Now()
	s.sleep(newsDelay)
	reply, err := conn.Do("CL.TAKE", "after", "fixed-window", "1000", "365d")
	took := time.Since(killed)
	s.expect(reply.Matches("0 ..."), "after %v: %s", took.Round(time.Millisecond), describe(reply, err))
	s.must(r.Launch(leader))
	s.must(r.AwaitHealth())
	return took
}

func quickFailover(s *stage) {
	r, _ := s.start(rig.Options{Size: 3})
	for _, m := range r.Machines { // The successor has to wait until their grants have run out.
		s.watchWithPeriod(m, "1s")
	}
	failovers := make([]time.Duration, 9)
	for i := range failovers {
		failovers[i] = failOver(s, r, 20*time.Millisecond)
	}
	slices.Sort(failovers)
	s.expectWithin("the median failover", failovers[len(failovers)/2], 1250*time.Millisecond)
	s.expectWithin("the longest", slices.Max(failovers), 2*time.Second)

	for _, role := range []string{"leader", "follower"} {
		left, err := r.Leader()
		s.must(err)
		if role == "follower" {
			left = r.Others(left)[0]
		}
		conn := s.dial(left)
		r.Part(network.Condition{Cut: true}, left)
		sent := time.Now()
		reply, err := conn.Do("CL.TAKE", "alone", "fixed-window", "1000", "365d")
		s.expect(reply.IsError("TRYAGAIN") || reply.IsError("UNCERTAIN"), "a %s that is cut off answers %s", role, describe(reply, err))
		s.expectWithin("after", time.Since(sent), 2500*time.Millisecond)
		r.Network.Heal()
		s.must(r.AwaitHealth())
	}
}

func quickHandover(s *stage) {
	r, leader := s.start(rig.Options{Size: 3})
	waits := make([]time.Duration, 9)
	for i := range waits {
		others := r.Others(leader)
		successor := others[i%len(others)]
		bystanders := []*bystander{s.watchWithPeriod(leader, "1s"), s.watchWithPeriod(successor, "1s"), s.watch(r.Others(leader, successor)[0])}
		s.sleep(200 * time.Millisecond)
		s.must(transfer(successor))
		s.sleep(200 * time.Millisecond)
		for _, b := range bystanders {
			seen := b.stop()
			s.must(seen.firstError)
			waits[i] = max(waits[i], seen.longestWait)
		}
		s.report("the longest wait of a call: %v", waits[i].Round(time.Millisecond))
		leader = successor
	}
	slices.Sort(waits)
	s.expectWithin("the median", waits[len(waits)/2], 125*time.Millisecond)
	s.expectWithin("the longest", slices.Max(waits), 250*time.Millisecond)
}

func distantFailovers(s *stage) {
	r, _ := s.start(rig.Options{Size: 3, Prepare: func(r *rig.Rig) { r.SetAllLinks(network.Distant(farRoundTrip)) }})
	for range 8 {
		failOver(s, r, farRoundTrip)
	}
}

// unmeasuredDisks allows more than slowSyncs, because the first round of the election is lost in measuring the disks.
func unmeasuredDisks(s *stage) {
	for range 4 {
		r, leader := s.start(rig.Options{Size: 3, OwnDisks: true})
		s.sleep(2 * time.Second)
		for _, m := range r.Machines {
			m.Disk.SetSyncTime(150 * time.Millisecond)
		}
		leader.Kill()
		killed := time.Now()
		_, err := r.Leader()
		s.must(err)
		s.expectWithin("from the leader's death until another leads", time.Since(killed), 8*time.Second)
		r.Kill(r.Others(leader)...)
	}
}

func slowerWithFlag(s *stage) {
	const roundTrip = 500 * time.Millisecond
	r, _ := s.start(rig.Options{Size: 3, OwnDisks: true, Config: harness.Config{Args: []string{"--election-timeout", "3s"}}})
	r.SetAllLinks(network.Distant(roundTrip))
	for _, m := range r.Machines {
		m.Disk.SetSyncTime(300 * time.Millisecond)
	}
	bystanders := s.watchAll(r.Machines...)
	s.sleep(6 * time.Second)
	s.expectUndisturbed(5*time.Second, bystanders...)
	failOver(s, r, roundTrip)
}

func distantCompaction(s *stage) {
	r, leader := s.start(rig.Options{Size: 3})
	far := r.Others(leader)[0]
	r.Part(network.Distant(farRoundTrip), far)
	s.sleep(time.Second)
	installed := func() bool { return len(snapshotsOf(s, far)) > 0 && far.Number("snapshots_taken") == 0 }
	var compacting sync.WaitGroup
	compacting.Go(func() {
		for range 5 {
			time.Sleep(time.Second)
			s.expect(leader.Snapshot() == nil, "the leader has taken a snapshot, %d entries ahead", leader.Number("raft_lag"))
		}
	})
	conn := s.dial(leader)
	for began := time.Now(); time.Since(began) < 6*time.Second; {
		_, err := conn.Do("CL.TAKE", "steady", "fixed-window", "1000000000", "365d")
		s.must(err)
	}
	compacting.Wait()
	s.expectCaughtUp(leader, far, time.Second)
	s.expect(!installed(), "the far follower was sent a snapshot: %t", installed())
}

func snapshotsOf(s *stage, m *rig.Machine) []string {
	files, err := filepath.Glob(filepath.Join(m.DataDir, "snapshots", "*"))
	s.must(err)
	return files
}

func largeWritesQueue(s *stage) {
	r, leader := s.start(rig.Options{Size: 3})
	s.do(leader, strings.Fields("CL.RULE SET large:* "+sixteenLimits(10))...)
	r.SetAllLinks(network.Condition{BytesPerSecond: 100 * network.Megabit})
	bystanders := s.watchAll(r.Machines...)
	large := transaction{count: 100_000, format: "CL.TAKE %s:%d token-bucket 10 365d ID request-%[2]d"}
	var sending sync.WaitGroup
	for _, m := range r.Machines {
		conn := s.dial(m)
		sending.Go(func() {
			reply, took, err := large.send(conn, fmt.Sprint("queued:", m.Index))
			s.expect(len(reply.Elems) == large.count, "through %v, EXEC answered after %v: %s", m, took.Round(time.Millisecond), describe(reply, err))
		})
	}
	sending.Wait()

	var rules strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&rules, "tenant:%d:* %s\n", i, sixteenLimits(1000+i))
	}
	sent := time.Now()
	s.do(r.Others(leader)[0], "CL.RULE", "LOAD", rules.String())
	s.report("through a follower, %d MiB of rules were loaded in %v", rules.Len()>>20, time.Since(sent).Round(time.Millisecond))
	s.sleep(3 * time.Second)
	s.expectUndisturbed(8*time.Second, bystanders...)
}

func peerPortHandshakes(s *stage) {
	const callers, length = 200, 5 * time.Second
	r, leader := s.start(rig.Options{Size: 3})
	bystanders := s.watchAll(r.Machines...)
	var tried, answered atomic.Int64
	var calling sync.WaitGroup
	for began, i := time.Now(), 0; i < callers; i++ {
		calling.Go(func() {
			// The callers have no secret, and so no way to tell the server's certificate.
			config := &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}}
			for ; time.Since(began) < length; time.Sleep(50 * time.Millisecond) {
				tried.Add(1)
				if conn, err := tls.DialWithDialer(&net.Dialer{Timeout: time.Second}, "tcp", leader.PeerAddr, config); err == nil {
					answered.Add(1)
					_ = conn.Close()
				}
			}
		})
	}
	calling.Wait()
	s.expect(answered.Load() < 1000 && tried.Load() > 5000, "of %d handshakes, %d were answered", tried.Load(), answered.Load())
	s.expectUndisturbed(bystanderWait, bystanders...)
}
