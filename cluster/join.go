package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/quorum"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
	"throttled/persistence"
)

// joiner makes this node a voter in a cluster, by founding one or by asking its leader.
// The leader's side of joining is membership.admit.
type joiner struct {
	group    *group
	identity *identity
	timeouts *timeout.Policy
	log      *slog.Logger
	warnings *logging.Warnings
	dataDir  string
	// formed reports whether a majority of the first members has voted.
	formed func() bool
	// probe is group.probe, and request sends a request to a leader.
	probe   func() []peer.Info
	request func(raft.ServerAddress, peer.Hello) (peer.Info, *call.Error)
	// fail stops the node.
	fail func(error)
}

// found starts a cluster with this node as its one member.
func (j *joiner) found() error {
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(j.group.id), Address: j.group.address()}}}
	if err := j.group.raft.BootstrapCluster(alone).Error(); err != nil {
		return err
	}
	return j.leadAlone()
}

// leadAlone is for a cluster's only member. It gives the cluster an id if it is new, and holds the
// election at once.
func (j *joiner) leadAlone() error {
	err := j.identity.update(func(identity *persistence.Identity) {
		if identity.Cluster == "" {
			identity.Cluster = persistence.NewID()
		}
	})
	// Raft waits out a heartbeat time-out first, unless it is told of a shorter one.
	config := j.group.raft.ReloadableConfig()
	config.HeartbeatTimeout = j.timeouts.LeaderLease()
	return errors.Join(err, j.group.raft.ReloadConfig(config))
}

// checkCluster returns an error if most of the seeds belong to another cluster than the data
// directory does.
func (j *joiner) checkCluster(infos []peer.Info) error {
	mine, counts := j.identity.current().Cluster, map[string]int{}
	for _, c := range infos {
		counts[c.Cluster]++
		if mine != "" && c.Cluster != "" && c.Cluster != mine && counts[c.Cluster] >= quorum.Size(len(infos)) {
			return fmt.Errorf("data directory %s is from another cluster (%s) than most of --peers (%s): "+
				"correct --peers, or move the directory away to join them empty", j.dataDir, mine, c.Cluster)
		}
	}
	return nil
}

// run looks for a cluster whenever this node is not a voter under its present address, or hears of
// no leader. It returns when ctx ends.
func (j *joiner) run(ctx context.Context) {
	for pauseFor := timeout.RetryPause; clock.Pause(ctx, pauseFor); pauseFor = timeout.PollInterval {
		me, isMember := j.group.member(j.group.id)
		leader, _ := j.group.raft.LeaderWithID()
		var err error
		if isMember && me.Suffrage == raft.Voter && me.Address == j.group.address() {
			err = j.identity.update(func(identity *persistence.Identity) { identity.Voted = true })
			if leader != "" && j.formed() {
				continue
			}
		}
		infos := j.probe()
		if err := j.checkCluster(infos); err != nil {
			j.fail(err)
			return
		}
		err = errors.Join(err, j.seekCluster(infos, leader))
		if err != nil {
			j.warnings.Warn("not a voting member of a cluster yet", "reason", err)
		}
	}
}

// seekCluster takes one step towards membership. infos are the seeds' answers, and leader is the
// one that Raft knows, if any.
func (j *joiner) seekCluster(infos []peer.Info, leader raft.ServerAddress) error {
	mine, contacted := j.identity.current().Cluster, leader != ""
	for _, c := range infos {
		if leader == "" && c.Leader != "" && (mine == "" || c.Cluster == mine) {
			leader, mine = c.Leader, c.Cluster
		}
	}
	if mine == "" {
		return j.foundIfFirst(infos)
	}
	// A voter that the leader does not contact asks too: it may have been removed while it was down.
	if me, _ := j.group.member(j.group.id); leader == "" || contacted && me.Suffrage == raft.Voter && me.Address == j.group.address() {
		return nil
	}
	if err := j.identity.update(func(identity *persistence.Identity) { identity.Cluster = mine }); err != nil {
		return err
	}
	_, failure := j.request(leader, peer.Hello{Purpose: peer.ForJoining})
	if failure != nil && failure.Code == call.Invalid {
		return errors.New(failure.Text)
	}
	return nil
}

// foundIfFirst forms a new cluster on exactly one node, and only if no listed peer can be holding an old one.
func (j *joiner) foundIfFirst(infos []peer.Info) error {
	peers := slices.Sorted(slices.Values(j.group.seeds))
	for i, c := range infos {
		switch {
		case c.ID != "" && c.Cluster == "":
		case clock.Uptime() < j.timeouts.Call():
			return nil
		case c.ID == "":
			return fmt.Errorf("waiting for %s, or for a leader", peers[i])
		default:
			return fmt.Errorf("%s is in a cluster that has no leader: if its majority is lost for good, run throttled recover there", peers[i])
		}
	}
	if infos[0].ID != j.group.id {
		return nil
	}
	j.log.Info("every peer is empty, so this node founds the cluster")
	return j.found()
}
