package cluster

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/quorum"
	"throttled/cluster/internal/timeout"
)

// loneAddress stands in for the address of a node that has no peers.
const loneAddress = "local"

// group is this node's view of its Raft group: who the members are, who leads, and how far
// each has come. It only reads, and is safe for concurrent use once raft is set.
type group struct {
	id string
	// seeds are the addresses that the operator has listed, and advertise is this node's own.
	seeds     []string
	advertise string
	raft      *raft.Raft
	peers     *peer.Watcher
	timeouts  *timeout.Policy
	// self returns what this node says of itself.
	self    func() peer.Info
	history commitHistory
}

// lone reports whether the node has no way to hear of a peer, and so can never lose its lead to one.
func (g *group) lone() bool { return len(g.seeds) == 0 }

// address returns this node's Raft address.
func (g *group) address() raft.ServerAddress {
	if g.lone() {
		return peer.Address(g.id, loneAddress)
	}
	return peer.Address(g.id, g.advertise)
}

func (g *group) members() []raft.Server { return g.raft.GetConfiguration().Configuration().Servers }

func (g *group) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(g.members()), func(m raft.Server) bool { return m.Suffrage != raft.Voter })
}

func (g *group) member(id string) (raft.Server, bool) {
	for _, m := range g.members() {
		if string(m.ID) == id {
			return m, true
		}
	}
	return raft.Server{}, false
}

// majorityVotes reports whether there are as many voters as a new cluster needs
// to take calls. Grants on the founder alone would be lost with it.
func (g *group) majorityVotes() bool { return len(g.voters()) >= quorum.Size(len(g.seeds)) }

// otherLeader returns the leader, if one is known and it is not this node.
func (g *group) otherLeader() (raft.ServerAddress, bool) {
	address, id := g.raft.LeaderWithID()
	return address, id != "" && string(id) != g.id
}

// leaderInfo returns what the leader, which may be this node, says of itself. Its ID is empty if
// no leader is known to answer.
func (g *group) leaderInfo() peer.Info {
	address, id := g.raft.LeaderWithID()
	if health := g.health(raft.Server{ID: id, Address: address}); health.Fresh() {
		return health.Info
	}
	return peer.Info{}
}

// recordHistory notes how far the leader has applied the log, for keepsUp.
func (g *group) recordHistory() {
	if leader := g.leaderInfo(); leader.ID != "" {
		g.history.record(clock.Uptime(), g.timeouts.Lag(), leader.Applied)
	}
}

// keepsUp reports whether a member that has applied the log up to an index is only a moment behind the leader.
func (g *group) keepsUp(applied uint64) bool {
	leader := g.leaderInfo()
	return leader.ID != "" && applied >= leader.Applied || g.history.reached(applied, clock.Uptime()-g.timeouts.Lag())
}

// health returns the latest health check of a member, which may be this node.
func (g *group) health(member raft.Server) peer.Health {
	if string(member.ID) == g.id {
		return peer.OwnHealth(g.self())
	}
	return g.peers.Health(member.Address)
}

// watchMembers has the health of the present members checked, and of no other node.
func (g *group) watchMembers(ctx context.Context) {
	var others []raft.ServerAddress
	for _, m := range g.members() {
		if string(m.ID) != g.id {
			others = append(others, m.Address)
		}
	}
	g.peers.Watch(ctx, others)
}

// probe asks each seed who it is. The answers are in the sorted order of the
// seeds' addresses, and that of a seed that did not answer has no ID.
func (g *group) probe(ctx context.Context, network *peer.Network) []peer.Info {
	infos := make([]peer.Info, len(g.seeds))
	var asking sync.WaitGroup
	for i, seed := range slices.Sorted(slices.Values(g.seeds)) {
		asking.Go(func() {
			if seed == g.advertise {
				infos[i] = g.self()
			} else if reply, err := network.Ask(ctx, peer.Address("", seed), peer.Hello{Purpose: peer.ForProbing}); err == nil {
				infos[i] = reply.From
			}
		})
	}
	asking.Wait()
	return infos
}
