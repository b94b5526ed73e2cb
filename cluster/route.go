package cluster

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
)

// outcome is what became of one attempt to run a batch. Its values travel between nodes.
type outcome byte

const (
	// answered: the batch has its results, and they are true.
	answered outcome = iota
	// notApplied: nothing came of it or ever will, so it may be tried again.
	notApplied
	// unknown: its changes may yet commit.
	unknown
)

// retryPause is how long a batch that found no leader waits, unless there is news sooner.
const retryPause = 20 * time.Millisecond

var (
	errNotRead = &call.Error{Code: call.TryAgain, Text: "the leader was lost before it answered"}
	errInDoubt = &call.Error{Code: call.Uncertain, Text: "the leader was lost while the call was in flight: it may have been applied"}
)

func errNoLeader(waited time.Duration) *call.Error {
	return &call.Error{Code: call.TryAgain, Text: fmt.Sprintf("no leader could take the call within %g s, and nothing was applied", waited.Seconds())}
}

// Run decides a batch, here or on the leader. It is tried again only when it
// has provably not been applied, so it is applied at most once.
func (n *Node) Run(b *call.Batch) {
	result := n.untilLeader(func() outcome {
		if e := n.epoch.Load(); e != nil {
			t := e.begin(b)
			if t.pending() {
				b.Delay = call.ForCommit
			}
			return t.wait()
		}
		if leader, ok := n.otherLeader(); ok {
			b.Delay = call.ForLeader
			return n.forward(leader, b)
		}
		return notApplied
	})
	switch result {
	case notApplied:
		b.Fail(errNoLeader(n.timeouts.call()))
	case unknown:
		b.Fail(errNotRead)
		for i := range b.Calls {
			if b.Calls[i].Op.Has(call.Writes) {
				b.Calls[i].Err = errInDoubt
			}
		}
	}
}

// untilLeader repeats an attempt that is not applied, for up to the call time-out.
func (n *Node) untilLeader(attempt func() outcome) outcome {
	for start := uptime(); ; {
		result := attempt()
		if result != notApplied || uptime()-start >= n.timeouts.call() {
			return result
		}
		select {
		case <-n.news.next():
		case <-time.After(retryPause):
		case <-n.ctx.Done():
			return notApplied
		}
	}
}

// otherLeader returns the leader, if one is known and it is not this node.
func (n *Node) otherLeader() (raft.ServerAddress, bool) {
	address, id := n.raft.LeaderWithID()
	return address, id != "" && string(id) != n.id
}
