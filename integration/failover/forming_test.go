//go:build unix

package failover

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// byPeerAddress puts first the node that founds a new cluster.
func byPeerAddress(c *harness.Cluster) []*harness.Server {
	return slices.SortedFunc(slices.Values(c.Nodes), func(a, b *harness.Server) int { return strings.Compare(a.PeerAddr, b.PeerAddr) })
}

func TestFormsInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, order := range [][]int{{0, 1, 2}, {2, 1, 0}, {3, 4, 0, 2, 1}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			t.Parallel()
			c := layOut(t, len(order), harness.Config{})
			for _, i := range order {
				s := byPeerAddress(c)[i]
				harness.Check(t, s.Launch())
				awaitReply(t, s, "PING", "PONG")
			}
			start(t, c)
			cluster := infoOf(t, c.Nodes[0], "raft_cluster_id")
			for i, s := range c.Nodes {
				awaitInfo(t, s, "raft_cluster_id", cluster)
				expect(t, s, "CL.TAKE shared fixed-window 10 1h", fmt.Sprintf("0 10 %d ...", 9-i))
			}
		})
	}
}

// The node that is missing could hold the state of a cluster that these have been wiped of.
func TestEmptyNodesDoNotFormWhileAPeerIsSilent(t *testing.T) {
	t.Parallel()
	c := layOut(t, 3, harness.Config{})
	nodes := byPeerAddress(c)
	harness.Check(t, nodes[0].Launch())
	harness.Check(t, nodes[1].Launch())
	awaitReply(t, nodes[0], "PING", "PONG")
	expect(t, nodes[0], "CL.TAKE k fixed-window 1 1h", "TRYAGAIN ...")
	awaitLog(t, nodes[0], "waiting for "+nodes[2].PeerAddr, 1)
	start(t, c)
	expect(t, nodes[0], "CL.TAKE k fixed-window 1 1h", "0 1 0 ...")
}

func TestOneNodeGrowsIntoThree(t *testing.T) {
	t.Parallel()
	lone := harness.Start(t, harness.Config{})
	populate(t, lone)
	harness.Check(t, lone.Stop())
	c := layOut(t, 3, harness.Config{})
	first := byPeerAddress(c)[2]
	first.DataDir = lone.DataDir
	start(t, c)
	first.Kill()
	survivor := leaderOf(t, c)
	harness.Check(t, survivor.WaitReady())
	wantPopulated(t, survivor)
}
