//go:build linux

package scenario

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

func init() {
	register("snapshot-reply-lost", "a follower catches up though its first reply after a snapshot is lost", func(s *stage) {
		interruptAfterSnapshot(s, func(r *rig.Rig, m *rig.Machine) error {
			r.Network.Reset()
			return m.Resume()
		})
	})
	register("snapshot-then-crash", "a follower catches up though it is killed just after a snapshot", func(s *stage) {
		interruptAfterSnapshot(s, func(_ *rig.Rig, m *rig.Machine) error {
			m.Kill()
			return errors.Join(m.Resume(), m.Launch())
		})
	})
	register("transfer-to-laggard", "a transfer to a voter that is catching up is refused at once, and no call fails", transferToLaggard)
}

func interruptAfterSnapshot(s *stage, interrupt func(*rig.Rig, *rig.Machine) error) {
	r, leader := s.start(rig.Options{Size: 3})
	follower, other := r.Others(leader)[0], r.Others(leader)[1]
	b := s.watch(leader)
	s.must(r.HoldAfterSnapshot(follower))
	s.must(interrupt(r, follower))
	s.sleep(time.Second)
	s.expectCaughtUp(leader, follower, 5*time.Second)
	b.stop()

	s.report("the other follower is killed")
	b = s.watch(leader)
	other.Kill()
	s.sleep(3 * time.Second)
	s.expectUndisturbed(bystanderWait, b)
}

func transferToLaggard(s *stage) {
	// The follower needs half a minute for this much, on its narrow link.
	const keys, keySize, bandwidth = 2000, 4000, 2 * network.Megabit
	r, leader := s.start(rig.Options{Size: 3})
	laggard, other := r.Others(leader)[0], r.Others(leader)[1]
	info, err := laggard.Info()
	s.must(err)
	r.Part(network.Condition{BytesPerSecond: bandwidth}, laggard)
	conn := s.dial(leader)
	for i := range keys {
		reply, err := conn.Do("CL.TAKE", strings.Repeat("k", keySize)+strconv.Itoa(i), "fixed-window", "1", "365d")
		s.must(errors.Join(err, reply.Err()))
	}
	s.report("%v is %d entries behind", laggard, leader.Number("raft_applied_index")-laggard.Number("raft_applied_index"))

	bystanders := s.watchAll(leader, other)
	for range 2 {
		asked := time.Now()
		reply, err := conn.Do("CL.NODE", "TRANSFER", info["raft_node_id"])
		s.expect(reply.Kind == harness.Error && !reply.IsError("UNCERTAIN"), "the transfer answered %q", describe(reply, err))
		s.expectWithin("after", time.Since(asked), 500*time.Millisecond)
	}
	s.sleep(12 * time.Second) // A transfer that is stuck does its harm later.
	s.expectUndisturbed(bystanderWait, bystanders...)

	s.report("the link is mended, and the transfer is asked for again")
	r.Network.Heal()
	s.expectCaughtUp(leader, laggard, 5*time.Second)
	s.sleep(time.Second)
	s.must(transfer(laggard))
	s.expectLeader(r, laggard)
}
