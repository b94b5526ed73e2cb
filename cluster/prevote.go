package cluster

import (
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// preVoteTieBreak keeps two candidates from splitting the vote.
//
// Raft's random time-outs are meant to do that, but between distant nodes a
// pre-vote is under way for so long that two often cross. Both are granted,
// each node votes for itself, and the failover takes another election. So of
// two such candidates, the one with the higher id gives up its round.
type preVoteTieBreak struct {
	self raft.ServerID
	// yielded counts the pre-votes that this node has granted to lower ids.
	yielded atomic.Uint64
}

func (t *preVoteTieBreak) grantedTo(rival raft.ServerID) {
	if rival < t.self {
		t.yielded.Add(1)
	}
}

// ask runs this node's own request for a pre-vote, and takes it as refused if a rival's crossed it.
func (t *preVoteTieBreak) ask(response *raft.RequestPreVoteResponse, request func() error) error {
	before := t.yielded.Load()
	err := request()
	if t.yielded.Load() != before {
		response.Granted = false
	}
	return err
}
