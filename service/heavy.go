package service

import (
	"context"
	"time"

	"throttled/engine/call"
	"throttled/internal/admission"
)

const (
	// maxHeavyBatches is how many batches of one kind of heavy work run at once.
	maxHeavyBatches = 4
	// heavyTimeout is how long a heavy batch waits for its turn.
	heavyTimeout = 2 * time.Second
)

var errBusy = &call.Error{Code: call.TryAgain, Text: "too many listings or loads are running"}

var heavyOperations = operationsWhere(func(op call.Op) bool { return op.Has(call.Heavy) })

// heavyQueues admits the batches whose cost grows with the data. Each kind of
// work has a queue of its own, so that a crowd of listings cannot hold up look-ups or changes of rules.
type heavyQueues [call.Workloads]*admission.Turns

func newHeavyQueues() (queues heavyQueues) {
	for i := range queues {
		queues[i] = admission.NewTurns(maxHeavyBatches, heavyTimeout)
	}
	return queues
}

// run runs a batch once it has a turn. If it gets none, every call fails with errBusy.
//
// A client that has closed its end may have left, or may still be reading, as a
// script that pipes in its commands does. It is served only if it need not queue.
func (q *heavyQueues) run(ctx context.Context, b *call.Batch, hasHungUp func() bool, run func(*call.Batch)) {
	turns := q[b.Workload()]
	queued := !turns.TryTake()
	if queued && (hasHungUp() || !turns.Take(ctx)) {
		b.Fail(errBusy)
		return
	}
	defer turns.Release()
	if queued && hasHungUp() {
		b.Fail(errBusy)
		return
	}
	run(b)
}
