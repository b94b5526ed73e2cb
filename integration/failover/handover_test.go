//go:build unix

package failover

import (
	"testing"

	"throttled/integration/harness"
)

// These run alone: a machine so busy that it holds an election of its own would fail calls.

func TestTransferFailsNoCall(t *testing.T) {
	for _, durability := range []string{"strict", "relaxed"} {
		t.Run(durability, func(t *testing.T) {
			c := startThree(t, "--durability", durability)
			l := startLoad(t, c.Nodes...) // whose connections are as a pool's: never reopened
			for turn := range 4 {
				old, follower, other := roles(t, c)
				if turn%2 == 0 {
					expect(t, follower, "CL.NODE TRANSFER "+idOf(t, other), "OK")
					awaitInfo(t, other, "raft_role", "leader")
				} else {
					expect(t, old, "CL.NODE TRANSFER", "OK")
				}
				awaitInfo(t, old, "raft_role", "follower")
				l.progress()
			}
			l.wantOnly()
			l.verify(c.Nodes[0])
		})
	}
}

func TestSIGTERMOfTheLeaderFailsNoCall(t *testing.T) {
	for _, durability := range []string{"strict", "relaxed"} {
		t.Run(durability, func(t *testing.T) {
			c := startThree(t, "--durability", durability)
			leader := leaderOf(t, c)
			l := startLoad(t, c.Others(leader)...)
			harness.Check(t, leader.Stop())
			l.progress()
			l.wantOnly()
			l.verify(leaderOf(t, c))
		})
	}
}

func TestRollingRestartChargesOnlyWhatItAnswers(t *testing.T) {
	c := startThree(t)
	l := startLoad(t, c.Nodes...)
	for _, s := range c.Nodes {
		makeLeader(t, s)
		harness.Check(t, s.Stop())
		start(t, c)
		l.progress()
	}
	l.wantOnly("lost") // those sent to a node that had stopped reading
	for i := range l.keys {
		l.keys[i].inDoubt = 0
	}
	l.verify(c.Nodes[0])
}

func TestSIGTERMOfEveryNodeAtOnce(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	l := startLoad(t, c.Nodes...)
	stopped := make(chan error)
	for _, s := range c.Nodes {
		go func() { stopped <- s.Stop() }()
	}
	for range c.Nodes {
		if err := <-stopped; err != nil {
			t.Errorf("a node did not stop cleanly: %v", err)
		}
	}
	l.verify(start(t, c).Nodes[0])
}
