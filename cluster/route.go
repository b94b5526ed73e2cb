package cluster

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/replica"
	"throttled/engine/call"
)

// router takes each batch to the node that decides calls. It is safe for concurrent use.
type router struct {
	retry *retrier
	// serving returns this node's epoch, or nil if it is not deciding calls.
	serving func() *replica.Epoch
	// remoteLeader returns the leader, if one is known and it is another node.
	remoteLeader func() (raft.ServerAddress, bool)
	forward      func(raft.ServerAddress, *call.Batch) replica.Outcome
}

var (
	errNotRead = &call.Error{Code: call.TryAgain, Text: "the leader was lost before it answered"}
	errInDoubt = &call.Error{Code: call.Uncertain, Text: "the leader was lost while the call was in flight: it may have been applied"}
)

func errNoLeader(waited time.Duration) *call.Error {
	return &call.Error{Code: call.TryAgain, Text: fmt.Sprintf("no leader could take the call within %g s, and nothing was applied", waited.Seconds())}
}

// run decides a batch, here or on the leader. It tries again only when the batch has provably not
// been applied, so a batch is applied at most once.
func (r *router) run(b *call.Batch) {
	result := r.retry.untilApplied(func() replica.Outcome {
		if e := r.serving(); e != nil {
			decision := e.Begin(b)
			if decision.Pending() {
				b.Delay = call.ForCommit
			}
			return decision.Wait()
		}
		if leader, ok := r.remoteLeader(); ok {
			b.Delay = call.ForLeader
			return r.forward(leader, b)
		}
		return replica.NotApplied
	})
	switch result {
	case replica.NotApplied:
		b.Fail(errNoLeader(r.retry.timeouts.Call()))
	case replica.Unknown:
		b.Fail(errNotRead)
		for i := range b.Calls {
			if b.Calls[i].Op.Has(call.Writes) {
				b.Calls[i].Err = errInDoubt
			}
		}
	}
}
