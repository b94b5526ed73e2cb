//go:build unix

package failover

import (
	"syscall"
	"testing"
	"time"

	"throttled/integration/harness"
)

func TestKillsUnderLoadForgetAndRepeatNothing(t *testing.T) {
	t.Parallel()
	for name, victims := range map[string]func(*testing.T, *harness.Cluster) []*harness.Server{
		"a follower": func(t *testing.T, c *harness.Cluster) []*harness.Server { return c.Others(leaderOf(t, c))[:1] },
		"the leader": func(t *testing.T, c *harness.Cluster) []*harness.Server { return []*harness.Server{leaderOf(t, c)} },
		"every node": func(_ *testing.T, c *harness.Cluster) []*harness.Server { return c.Nodes },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startThree(t)
			populate(t, c.Nodes[0])
			l := startLoad(t, c.Nodes...)
			for round := range 2 {
				killed := victims(t, c)
				if round == 1 {
					snapshot(t, killed[0])
				}
				killAll(t, killed...)
				if len(killed) < len(c.Nodes) {
					l.progress()
				}
				start(t, c)
				l.progress()
			}
			l.verify(c.Nodes[0])
			wantPopulated(t, c.Nodes[1])
			wantIdentical(t, c.Nodes...)
		})
	}
}

func TestFiveNodesOutliveTwoLeaders(t *testing.T) {
	t.Parallel()
	c := start(t, layOut(t, 5, harness.Config{}))
	l := startLoad(t, c.Nodes...)
	for range 2 {
		killLeader(t, c)
		l.progress()
	}
	l.verify(leaderOf(t, c))
	wantIdentical(t, start(t, c).Nodes...)
}

func TestLoneNodeOutlivesKills(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Config{})
	populate(t, s)
	l := startLoad(t, s)
	for range 3 {
		s.Kill()
		harness.Check(t, s.Start())
		l.progress()
		snapshot(t, s)
	}
	l.verify(s)
	wantPopulated(t, s)
}

// A frozen leader wakes up believing that it still leads, with calls waiting in its sockets.
func TestFrozenLeaderGrantsNothingStale(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	l := startLoad(t, c.Nodes...)
	old := leaderOf(t, c)
	stale := old.Client(t)
	signal(t, syscall.SIGSTOP, old)
	heir := leaderOf(t, c, old)
	harness.Check(t, heir.WaitReady())
	expect(t, heir, "CL.TAKE last fixed-window 1 1h", "0 1 0 ...")
	harness.Check(t, stale.Send("CL.PEEK", "last", "fixed-window", "1", "1h"))
	signal(t, syscall.SIGCONT, old)
	stale.Next("1 1 0 ...")
	l.progress()
	l.verify(old)
	wantIdentical(t, c.Nodes...)
}

func TestWithoutAMajorityNothingIsGranted(t *testing.T) {
	t.Parallel()
	for name, survivorLeads := range map[string]bool{"on the leader": true, "on a follower": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startThree(t)
			survivor, follower, _ := roles(t, c)
			if !survivorLeads {
				survivor = follower
			}
			caller, reader := survivor.Client(t), survivor.Client(t)
			caller.Expect("CL.TAKE k fixed-window 10 1h", "0 10 9 ...")
			killAll(t, c.Others(survivor)...)
			first := caller.Call("CL.TAKE", "k", "fixed-window", "10", "1h")
			if !first.IsError("TRYAGAIN") && !first.IsError("UNCERTAIN") {
				t.Fatalf("without a majority a call got %v", first)
			}
			awaitInfo(t, survivor, "raft_leader_id", "")
			harness.Check(t, reader.Send("CL.PEEK", "k", "fixed-window", "10", "1h"))
			caller.Expect("CL.TAKE refused fixed-window 10 1h", "TRYAGAIN ...")
			reader.Next("TRYAGAIN ...")
			awaitInfo(t, survivor, "raft_ready", "0")

			start(t, c)
			caller.Expect("EXISTS refused", "0")
			left := caller.Expect("CL.PEEK k fixed-window 10 1h", "0 ...").Ints()[2]
			if left != 9 && (left != 8 || first.IsError("TRYAGAIN")) {
				t.Errorf("%d are left after one grant and %v", left, first)
			}
		})
	}
}

func TestRelaxedModeKeepsWhatIsAlwaysStrict(t *testing.T) {
	t.Parallel()
	c := startThree(t, "--durability", "relaxed")
	caller := leaderOf(t, c).Client(t)
	caller.Expect("CL.TAKE gone fixed-window 1 1h", "0 ...")
	caller.Expect("DEL gone", "1")
	caller.Expect("CL.RULE SET k fixed-window 10 1h", "OK")
	caller.Expect("CL.TAKE k ID once", "0 10 9 ...")
	killAll(t, c.Nodes...)
	caller = start(t, c).Nodes[0].Client(t)
	caller.Expect("CL.PEEK k", "0 10 9 ...")
	caller.Expect("EXISTS gone", "0")
}

func TestLostReplyIsChargedOnce(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, follower, _ := roles(t, c)
	lost := leader.Client(t)
	harness.Check(t, lost.Send("CL.TAKE", "k", "fixed-window", "10", "1h", "ID", "order-7"))
	awaitReply(t, follower, "EXISTS k", "1")
	lost.Close()
	survivors := c.Others(killLeader(t, c))
	for try := range 5 {
		expect(t, survivors[try%2], "CL.TAKE k fixed-window 10 1h ID order-7", "0 10 9 ...")
	}
	expect(t, survivors[0], "CL.TAKE k fixed-window 10 1h ID order-8", "0 10 8 ...")
}

// Each new leader must go on from the lease's first moment, and not start its life again.
func TestLeaseEndsOnTimeThroughElections(t *testing.T) {
	t.Parallel()
	const life = 2 * time.Second
	c := startThree(t)
	caller := c.Nodes[0].Client(t)
	asked := time.Now()
	caller.Expect("CL.TAKE job concurrency 1 2s LEASE holder", "0 1 0 ...")
	granted := time.Now()
	for turn, free := 0, false; !free; turn++ {
		makeLeader(t, c.Nodes[turn%3])
		sent := time.Now()
		free = caller.Expect("CL.PEEK job concurrency 1 2s LEASE next", "* 1 ...").Ints()[0] == 0
		if free && time.Since(asked) < life-clockSlack || !free && sent.Sub(granted) > life+clockSlack {
			t.Fatalf("after %v and %d elections the slot is free: %t", time.Since(asked), turn, free)
		}
	}
}

// clockSlack is how far a node's reading of a peer's clock may be from the test's own.
const clockSlack = 250 * time.Millisecond
