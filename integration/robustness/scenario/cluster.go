//go:build linux

package scenario

import (
	"errors"
	"fmt"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

// watchAll starts a bystander on each node.
func (s *stage) watchAll(machines ...*rig.Machine) (bystanders []*bystander) {
	for _, m := range machines {
		bystanders = append(bystanders, s.watch(m))
	}
	return bystanders
}

// transfer asks once that a node be handed the lead.
func transfer(successor *rig.Machine) error {
	info, err := successor.Info()
	if err != nil {
		return err
	}
	reply, err := successor.Do("CL.NODE", "TRANSFER", info["raft_node_id"])
	return errors.Join(err, reply.Err())
}

func (s *stage) expectLeader(r *rig.Rig, want *rig.Machine) {
	leader, err := r.Leader()
	s.must(err)
	s.expect(leader == want, "%v leads (it should be %v)", leader, want)
}

// expectCaughtUp gives a follower some time to apply all that the leader has applied by now.
func (s *stage) expectCaughtUp(leader, follower *rig.Machine, most time.Duration) {
	began, target := time.Now(), leader.Number("raft_applied_index")
	behind := max(0, target-follower.Number("raft_applied_index"))
	_ = harness.Poll(most, func() error { // Giving up shows in the time taken.
		if follower.Number("raft_applied_index") < target {
			return errors.New("it is behind")
		}
		return nil
	})
	s.expectWithin(fmt.Sprintf("%v was %d entries behind, and was waited for", follower, behind), time.Since(began), most)
}

// expectFailover kills the leader. Each of the other nodes must grant calls again within some time.
func (s *stage) expectFailover(r *rig.Rig, leader *rig.Machine, most time.Duration) {
	bystanders := s.watchAll(r.Others(leader)...)
	leader.Kill()
	s.sleep(most + time.Second)
	for _, b := range bystanders {
		s.expectWithin(fmt.Sprintf("the longest time without a grant on %v", b.node), b.stop().longestOutage, most)
	}
}
