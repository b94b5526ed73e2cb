package transport

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
)

// preVoteTieBreak keeps two candidates from splitting the vote.
//
// Raft's random time-outs are meant to do that, but with distant nodes or slow
// disks a candidacy takes so long that two often overlap. Both get their
// pre-votes, each node votes for itself, and the failover takes another
// election. So a node that has just granted a pre-vote lets that rival go first.
// Of two whose requests cross, the one with the higher id gives up this election.
type preVoteTieBreak struct {
	self raft.ServerID
	// headStart is how long a rival needs from its pre-vote until it asks for the vote.
	headStart func() time.Duration
	// waitUntil is the uptime at which the latest rival's head start ends.
	waitUntil atomic.Int64
	// yielded counts the pre-votes that this node has granted to lower ids.
	yielded atomic.Uint64
}

func (t *preVoteTieBreak) grantedTo(rival raft.ServerID) {
	t.waitUntil.Store(int64(clock.Uptime() + t.headStart()))
	if rival < t.self {
		t.yielded.Add(1)
	}
}

// ask runs this node's own request for a pre-vote, and takes it as refused if a rival's crossed it.
func (t *preVoteTieBreak) ask(response *raft.RequestPreVoteResponse, request func() error) error {
	time.Sleep(time.Duration(t.waitUntil.Load()) - clock.Uptime())
	before := t.yielded.Load()
	err := request()
	if t.yielded.Load() != before {
		response.Granted = false
	}
	return err
}
