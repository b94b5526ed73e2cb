package resp

import (
	"sync"

	"throttled/resp/internal/budget"
	"throttled/resp/internal/parse"
	"throttled/resp/internal/template"
	"throttled/service"
)

// maxBatchCalls keeps a batch short enough that it does not hold up other batches for long.
const maxBatchCalls = 512

// batch is the commands that have been read and not yet answered, from one connection or, in an
// event loop, from many. A command that becomes a call adds to Calls and to pending. Any
// other command writes its reply to local at once. The two are merged in order after the calls have run.
type batch struct {
	service.Batch
	pending []pendingReply
	local   []byte
	// answered is how far the replies have been sent, in a batch that is one connection's.
	answered position
	// hasHeavy and hasWait say whether there is a heavy call, and a call with WAIT.
	hasHeavy, hasWait bool

	parser    parse.Parser
	templates template.Set
	// args is the words of the present command, and expanded those of the command that its script makes.
	args, expanded [][]byte
	// out is where replies are put together for sending.
	out []byte

	// replyMemory covers replies that are large.
	replyMemory budget.Reservation
	// keys counts the keys of the commands that name very many, and keyMemory covers them.
	keys      int
	keyMemory budget.Reservation
}

// pendingReply is how to answer the call with the same index.
type pendingReply struct {
	command *command
	// offset is where in local the reply belongs.
	offset int
	// pick is the one element of the reply that a script returns, counting from 1, or 0 for the whole reply.
	pick  int32
	resp3 bool
	// For the first call of a transaction, txStart and txEnd are the bounds in local of the reply to EXEC.
	txStart, txEnd int32
}

// position is a place between two commands of a batch: an index into its calls, and an offset into its local replies.
type position struct{ call, local int }

// section is a run of consecutive commands in a batch, all from one client.
type section struct{ from, to position }

// A connection holds a batch only from a read to its replies, so an idle client costs little.
var batchPool = sync.Pool{New: func() any { return new(batch) }}

// newBatch returns an empty batch whose large buffers draw on inputs.
func newBatch(inputs *budget.Budget) *batch {
	b := batchPool.Get().(*batch)
	b.parser.Batch = &b.Batch.Batch
	b.replyMemory, b.keyMemory = inputs.NewReservation(), inputs.NewReservation()
	return b
}

// recycle keeps an empty batch for reuse, unless its buffers have grown large.
func (b *batch) recycle() {
	b.BeforeCommit = nil
	const keptBytes, keptArguments = 4 * budget.FreeShare, 1024
	if cap(b.out) <= keptBytes && cap(b.local) <= keptBytes && cap(b.args) <= keptArguments && cap(b.pending) <= 2*maxBatchCalls {
		batchPool.Put(b)
	}
}

// end returns the position after the latest command.
func (b *batch) end() position { return position{len(b.pending), len(b.local)} }

// readyPart returns the start of a section, up to the first call that waits for a commit or for its turn.
func (b *batch) readyPart(part section) section {
	for i := part.from.call; i < part.to.call; i++ {
		if request := &b.Calls[i]; request.Pending || request.Holds() {
			end := position{i, b.pending[i].offset}
			if request.Group > 0 {
				end.local = int(b.pending[i].txStart)
			}
			return section{part.from, end}
		}
	}
	return part
}

// isFull reports whether the batch must be run before another command is added.
func (b *batch) isFull() bool {
	return b.hasHeavy || len(b.pending) >= maxBatchCalls || len(b.local) >= budget.FreeShare || b.keyMemory.InUse()
}

// clear empties a batch that has been answered.
func (b *batch) clear() {
	b.Reset()
	b.templates.Reset()
	b.pending, b.local, b.keys = b.pending[:0], b.local[:0], 0
	b.answered, b.hasHeavy, b.hasWait = position{}, false, false
	b.keyMemory.Release()
	b.replyMemory.Release()
}
