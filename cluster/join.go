package cluster

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
	"throttled/persistence"
)

// This file is how a node comes to be in a cluster, from its own side.

// loneAddress stands in for the address of a node that has no peers.
const loneAddress = "local"

func (n *Node) address() raft.ServerAddress {
	if n.lone() {
		return raftAddress(n.id, loneAddress)
	}
	return raftAddress(n.id, n.options.Advertise)
}

func (n *Node) members() []raft.Server { return n.raft.GetConfiguration().Configuration().Servers }

func (n *Node) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(n.members()), func(m raft.Server) bool { return m.Suffrage != raft.Voter })
}

func (n *Node) member(id string) (raft.Server, bool) {
	for _, m := range n.members() {
		if string(m.ID) == id {
			return m, true
		}
	}
	return raft.Server{}, false
}

// majorityVotes reports whether there are as many voters as a new cluster needs
// to take calls. Grants on the founder alone would be lost with it.
func (n *Node) majorityVotes() bool { return len(n.voters()) >= majority(len(n.options.Peers)) }

func (n *Node) currentIdentity() persistence.Identity { return *n.identity.Load() }

// updateIdentity is called by one goroutine at a time.
func (n *Node) updateIdentity(change func(*persistence.Identity)) error {
	identity := n.currentIdentity()
	if change(&identity); identity == n.currentIdentity() {
		return nil
	}
	err := n.directory.SaveIdentity(identity)
	if err == nil {
		n.identity.Store(&identity)
	}
	return err
}

// found starts a cluster with this node as its one member.
func (n *Node) found() error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(n.id), Address: n.address()}}}
	if err := n.raft.BootstrapCluster(alone).Error(); err != nil {
		return err
	}
	return n.leadAlone()
}

// leadAlone names the cluster if it is new, and holds the election at once.
func (n *Node) leadAlone() error {
	err := n.updateIdentity(func(identity *persistence.Identity) {
		if identity.Cluster == "" {
			identity.Cluster = persistence.NewID()
		}
	})
	// Raft waits out a heartbeat time-out first, unless it is told of a shorter one.
	config := n.raft.ReloadableConfig()
	config.HeartbeatTimeout = n.timeouts.leaderLease()
	return errors.Join(err, n.raft.ReloadConfig(config))
}

// probe asks each listed peer who it is. They come in sorted order, and one that does not answer has no id.
func (n *Node) probe() []card {
	cards := make([]card, len(n.options.Peers))
	var asking sync.WaitGroup
	for i, peer := range slices.Sorted(slices.Values(n.options.Peers)) {
		asking.Go(func() {
			if peer == n.options.Advertise {
				cards[i] = n.card()
			} else if g, err := n.network.ask(n.ctx, raftAddress("", peer), hello{Purpose: forProbing}); err == nil {
				cards[i] = g.From
			}
		})
	}
	asking.Wait()
	return cards
}

// checkCluster refuses a data directory of one cluster among peers that are mostly of another.
func (n *Node) checkCluster(cards []card) error {
	mine, seen := n.currentIdentity().Cluster, map[string]int{}
	for _, c := range cards {
		if seen[c.Cluster]++; mine != "" && c.Cluster != "" && c.Cluster != mine && seen[c.Cluster] >= majority(len(cards)) {
			return fmt.Errorf("data directory %s is from another cluster (%s) than most of --peers (%s): "+
				"correct --peers, or move the directory away to join them empty", n.options.DataDir, mine, c.Cluster)
		}
	}
	return nil
}

// join keeps at it whenever this node is not a voter under its present address, or hears of no leader.
func (n *Node) join() {
	for pauseFor := retryPause; pause(n.ctx, pauseFor); pauseFor = pollInterval {
		me, isMember := n.member(n.id)
		leader, _ := n.raft.LeaderWithID()
		var err error
		if isMember && me.Suffrage == raft.Voter && me.Address == n.address() {
			err = n.updateIdentity(func(identity *persistence.Identity) { identity.Voted = true })
			if leader != "" && n.fsm.current().Formed {
				continue
			}
		}
		cards := n.probe()
		if err := n.checkCluster(cards); err != nil {
			n.fail(err)
			return
		}
		if err = errors.Join(err, n.seekCluster(cards, leader)); err != nil {
			n.warnings.warn("not a voting member of a cluster yet", "reason", err)
		}
	}
}

func (n *Node) seekCluster(cards []card, leader raft.ServerAddress) error {
	mine, contacted := n.currentIdentity().Cluster, leader != ""
	for _, c := range cards {
		if leader == "" && c.Leader != "" && (mine == "" || c.Cluster == mine) {
			leader, mine = c.Leader, c.Cluster
		}
	}
	if mine == "" {
		return n.foundIfFirst(cards)
	}
	// A voter that the leader does not contact asks too: it may have been removed while it was down.
	if me, _ := n.member(n.id); leader == "" || contacted && me.Suffrage == raft.Voter && me.Address == n.address() {
		return nil
	}
	if err := n.updateIdentity(func(identity *persistence.Identity) { identity.Cluster = mine }); err != nil {
		return err
	}
	if _, failure := n.request(leader, hello{Purpose: forJoining}); failure != nil && failure.Code == call.Invalid {
		return errors.New(failure.Text)
	}
	return nil
}

// foundIfFirst forms a new cluster on exactly one node, and only if no listed peer can be holding an old one.
func (n *Node) foundIfFirst(cards []card) error {
	peers := slices.Sorted(slices.Values(n.options.Peers))
	for i, c := range cards {
		switch {
		case c.ID != "" && c.Cluster == "":
		case uptime() < n.timeouts.call():
			return nil
		case c.ID == "":
			return fmt.Errorf("waiting for %s, or for a leader", peers[i])
		default:
			return fmt.Errorf("%s is in a cluster that has no leader: if its majority is lost for good, run throttled recover there", peers[i])
		}
	}
	if cards[0].ID != n.id {
		return nil
	}
	n.log.Info("every peer is empty, so this node founds the cluster")
	return n.found()
}
