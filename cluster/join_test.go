package cluster

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock/clocktest"
	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
	"throttled/persistence"
)

// joiningNode is an empty node with a real Raft in memory. Its seeds are a:1, b:1 and c:1.
type joiningNode struct {
	*joiner
	// asked has the leaders that it has sent a request to, and refusal is their answer.
	asked   []raft.ServerAddress
	refusal *call.Error
}

func newJoiningNode(t *testing.T, id string) *joiningNode {
	timeouts, log := new(timeout.Policy), slog.New(slog.DiscardHandler)
	g := &group{id: id, seeds: []string{"c:1", "a:1", "b:1"}, advertise: id + ":1", timeouts: timeouts}
	store := raft.NewInmemStore()
	_, wire := raft.NewInmemTransport(g.address())
	r, err := raft.NewRaft(raftConfig(id, timeouts, hclog.NewNullLogger()), new(raft.MockFSM), store, store, raft.NewInmemSnapshotStore(), wire)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Shutdown().Error() })
	g.raft = r
	n := new(joiningNode)
	n.joiner = &joiner{
		group: g, timeouts: timeouts, log: log, warnings: logging.NewWarnings(log),
		identity: newIdentity(persistence.Identity{Node: id}, func(persistence.Identity) error { return nil }),
		request: func(leader raft.ServerAddress, _ peer.Hello) (peer.Info, *call.Error) {
			n.asked = append(n.asked, leader)
			return peer.Info{}, n.refusal
		},
	}
	return n
}

func TestClusterIsFoundedOnlyByTheFirstOfSeedsThatAreAllEmpty(t *testing.T) {
	for name, c := range map[string]struct {
		id     string
		third  peer.Info
		founds bool
		reason string
	}{
		"the first seed":       {id: "a", third: peer.Info{ID: "c"}, founds: true},
		"another seed":         {id: "b", third: peer.Info{ID: "c"}},
		"a seed is silent":     {id: "a", reason: "waiting for c:1"},
		"a seed has a cluster": {id: "a", third: peer.Info{ID: "c", Cluster: "old"}, reason: "c:1 is in a cluster that has no leader"},
	} {
		clocktest.Run(t, func(t *testing.T) {
			n := newJoiningNode(t, c.id)
			time.Sleep(n.timeouts.Call())
			err := n.seekCluster([]peer.Info{{ID: "a"}, {ID: "b"}, c.third}, "")
			if (err == nil) != (c.reason == "") || err != nil && !strings.Contains(err.Error(), c.reason) {
				t.Errorf("%s: got %v, want %q", name, err, c.reason)
			}
			if (len(n.group.members()) == 1) != c.founds || (n.identity.current().Cluster != "") != c.founds {
				t.Errorf("%s: the members are %v, in cluster %q", name, n.group.members(), n.identity.current().Cluster)
			}
		})
	}
}

func TestEmptyNodeAsksTheLeaderThatASeedNames(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		n := newJoiningNode(t, "a")
		n.refusal = call.Invalidf("this node was removed")
		err := n.seekCluster([]peer.Info{{ID: "a"}, {ID: "b", Cluster: "old", Leader: "c@c:1"}, {}}, "")
		if !slices.Equal(n.asked, []raft.ServerAddress{"c@c:1"}) || n.identity.current().Cluster != "old" {
			t.Errorf("the node asked %v, as a node of cluster %q", n.asked, n.identity.current().Cluster)
		}
		if err == nil || err.Error() != n.refusal.Text {
			t.Errorf("the leader's refusal became %v", err)
		}
	})
}

func TestDirectoryIsRefusedOnlyAmongAMajorityOfAnotherCluster(t *testing.T) {
	j := &joiner{identity: newIdentity(persistence.Identity{Cluster: "mine"}, nil)}
	mine, other := peer.Info{Cluster: "mine"}, peer.Info{Cluster: "other"}
	if err := j.checkCluster([]peer.Info{mine, other, {}}); err != nil {
		t.Errorf("one seed of another cluster gave %v", err)
	}
	if j.checkCluster([]peer.Info{mine, other, other}) == nil {
		t.Error("two seeds of another cluster were accepted")
	}
}
