package integration

import (
	"errors"
	"slices"
	"testing"

	"throttled/integration/harness"
)

// A follower sends each kind of heavy call over a link of its own, which release 1 never did.
func TestHeavyCallsAreForwardedToAndFromRelease1(t *testing.T) {
	t.Parallel()
	cluster, err := harness.NewCluster(3, harness.Config{})
	harness.Check(t, err)
	harness.Adopt(t, cluster.Nodes...)
	old, current := cluster.Nodes[0], cluster.Nodes[1]
	old.Binary = harness.Release1Binary(t)
	harness.Check(t, cluster.Start())
	for leader, follower := range map[*harness.Server]*harness.Server{old: current, current: old} {
		harness.Eventually(t, func() error { return handLeadTo(leader) })
		c := follower.Client(t)
		waitForReply(t, c, "FLUSHALL", "OK")
		c.ExpectArgs([]string{"CL.RULE", "LOAD", "k fixed-window 5 1d"}, "OK")
		c.Expect("CL.TAKE k", "0 5 4 ...")
		c.Expect("CL.RULE LIST", "k fixed-window 5 ...")
		c.Expect("CL.INSPECT k", "key k ...")
		c.Expect("SCAN 0 COUNT 1000", "0 k")
		c.ExpectArgs(append([]string{"EXISTS"}, slices.Repeat([]string{"k"}, 20_000)...), "20000")
	}
}

func handLeadTo(s *harness.Server) error {
	info, err := s.Info()
	if err != nil || info["raft_role"] == "leader" {
		return err
	}
	reply, err := s.Do("CL.NODE", "TRANSFER", info["raft_node_id"])
	return errors.Join(err, reply.Err())
}
