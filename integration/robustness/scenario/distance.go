//go:build linux

package scenario

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

// farRoundTrip is the longest round trip between nodes that needs no flag.
const farRoundTrip = 150 * time.Millisecond

func init() {
	register("distant-follower", "a follower 150 ms away keeps up, and calls resume within 2 s when the near one dies", distantFollower)
	register("distant-cluster", "three nodes 150 ms apart keep up, hand over without an error, and fail over", distantCluster)
}

func distantFollower(s *stage) {
	r, leader := s.start(rig.Options{Size: 3})
	near, far := r.Others(leader)[0], r.Others(leader)[1]
	r.Part(network.Distant(farRoundTrip), far)
	sendSingleCalls(s, leader, 500, 30*time.Second)
	s.expectCaughtUp(leader, far, time.Second)

	b := s.watch(leader)
	near.Kill()
	s.sleep(5 * time.Second)
	s.expectWithin("the longest time without a grant", b.stop().longestOutage, 2*time.Second)
}

func distantCluster(s *stage) {
	// A forwarded call takes two round trips, and may first wait for the commit before its own.
	const usualWait, handoverWait, failover = 5 * farRoundTrip, 3 * time.Second, 5 * time.Second
	r, leader := s.start(rig.Options{Size: 3, Prepare: func(r *rig.Rig) { r.SetAllLinks(network.Distant(farRoundTrip)) }})
	bystanders := s.watchAll(r.Machines...)
	sendSingleCalls(s, leader, 500, 8*time.Second)
	s.expectUndisturbed(usualWait, bystanders...)
	for _, follower := range r.Others(leader) {
		s.expectCaughtUp(leader, follower, time.Second)
	}

	s.report("each of the others is handed the lead")
	bystanders = s.watchAll(r.Machines...)
	for _, successor := range r.Others(leader) {
		s.must(transfer(successor))
		s.sleep(2 * time.Second)
		leader = successor
		s.expectLeader(r, leader)
	}
	s.expectServed(handoverWait, bystanders...)

	s.report("the leader is stopped with SIGTERM, and started again")
	bystanders = s.watchAll(r.Others(leader)...)
	s.must(leader.Restart())
	s.must(r.AwaitHealth())
	s.expectServed(handoverWait, bystanders...)

	s.report("the leader is killed")
	leader, err := r.Leader()
	s.must(err)
	s.expectFailover(r, leader, failover)
}

// sendSingleCalls sends calls at a steady rate, each alone on a connection that has no other under way.
func sendSingleCalls(s *stage, m *rig.Machine, perSecond int, length time.Duration) {
	ctx, cancel := context.WithTimeout(s.ctx, length)
	defer cancel()
	ticker := time.NewTicker(time.Second / time.Duration(perSecond))
	defer ticker.Stop()
	var sending sync.WaitGroup
	var grants, failures atomic.Int64
	for range perSecond / 2 { // These are enough for calls that take half a second.
		conn := s.dial(m)
		sending.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-ticker.C:
				}
				if reply, _ := conn.Do("CL.TAKE", "steady", "fixed-window", "1000000000", "365d"); reply.Matches("0 ...") {
					grants.Add(1)
				} else {
					failures.Add(1)
				}
			}
		})
	}
	sending.Wait()
	offered := int64(perSecond) * int64(length/time.Second)
	s.expect(failures.Load() == 0 && grants.Load() > offered*8/10,
		"at %d single calls a second for %v, %d were granted and %d failed", perSecond, length, grants.Load(), failures.Load())
}
