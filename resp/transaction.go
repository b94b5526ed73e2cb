package resp

import (
	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/resp/internal/budget"
	"throttled/resp/internal/wire"
)

const (
	maxQueuedCommands = 100_000
	// callCost is about what a queued command takes up once it is parsed.
	callCost = 384
	// argumentCost is about what each argument adds to that, past the first few.
	argumentCost = wire.ArgumentSize + call.ClauseSize
)

var (
	errTransactionSize = call.Invalidf("a MULTI holds at most %d commands and 16 MiB", maxQueuedCommands)
	errAborted         = &call.Error{Code: "EXECABORT", Text: "Transaction discarded because of previous errors."}
)

// transaction is a connection's MULTI.
type transaction struct {
	// open is set from MULTI until EXEC has parsed the commands.
	open bool
	// broken says that a command was refused, so that EXEC will fail.
	broken bool
	// replyTooLarge says that the reply to EXEC has used up the memory that it may have.
	replyTooLarge bool
	// queue[start:] has the commands as frames. What lies before belongs to
	// transactions whose batch has not run yet.
	queue []byte
	start int
	// These count what the open transaction has. The arguments of a command
	// that takes any number of keys count as keys, and not as arguments.
	commands, arguments, keys int
	memory                    budget.Reservation
}

// end closes the transaction. Its frames stay, because calls in the batch may point into them.
func (t *transaction) end() {
	*t = transaction{queue: t.queue, start: len(t.queue), memory: t.memory}
}

// dropFinished frees the frames of the transactions that have run.
func (t *transaction) dropFinished() {
	if t.start == 0 {
		return
	}
	if cap(t.queue) > budget.FreeShare {
		t.queue = append([]byte(nil), t.queue[t.start:]...)
	} else {
		t.queue = append(t.queue[:0], t.queue[t.start:]...)
	}
	t.start = 0
	t.memory.Resize(t.cost())
}

// cost estimates the memory that the transaction will need when it runs.
func (t *transaction) cost() int {
	const freeCalls = 1024 // A transaction of ordinary size works whatever other clients hold.
	costly := max(0, t.arguments-8*t.commands) + max(0, t.keys-freeCalls)
	return len(t.queue)/2 + max(0, t.commands-freeCalls)*callCost + costly*argumentCost
}

func multi(c *conn, _ [][]byte) *call.Error {
	if c.tx.open {
		return call.Invalidf("MULTI calls can not be nested")
	}
	c.tx.open = true
	return acknowledge(c, nil)
}

func discard(c *conn, _ [][]byte) *call.Error {
	if !c.tx.open {
		return call.Invalidf("DISCARD without MULTI")
	}
	c.tx.end()
	return acknowledge(c, nil)
}

// enqueue keeps a command for EXEC.
func (c *conn) enqueue(cmd *command, args [][]byte, frame []byte) (err *call.Error) {
	if t := &c.tx; !t.broken {
		if frame[0] == '*' {
			t.queue = append(t.queue, frame...)
		} else {
			t.queue = redcon.AppendArray(t.queue, len(args))
			for _, arg := range args {
				t.queue = redcon.AppendBulk(t.queue, arg)
			}
		}
		t.commands++
		if cmd.keys == allKeys {
			t.keys += len(args) - 1
		} else {
			t.arguments += len(args)
		}
		if t.commands > maxQueuedCommands || len(t.queue)-t.start > wire.MaxCommand {
			err = errTransactionSize
		} else if !t.memory.Resize(t.cost()) {
			err = wire.ErrOverloaded
		}
		if err != nil {
			t.end()
			t.open, t.broken = true, true
			return err
		}
	}
	c.batch.local = append(c.batch.local, "+QUEUED\r\n"...)
	return nil
}

// exec adds the queued calls to the batch as one group.
func exec(c *conn, _ [][]byte) *call.Error {
	t := &c.tx
	if !t.open {
		return call.Invalidf("EXEC without MULTI")
	}
	defer t.end()
	if t.broken {
		return errAborted
	}
	first, replyStart := len(c.batch.pending), len(c.batch.local)
	c.batch.local = redcon.AppendArray(c.batch.local, t.commands)
	queued := wire.ReaderOf(t.queue[t.start:])
	c.dispatch(&queued, fromTransaction)
	if calls := len(c.batch.pending) - first; calls > 0 {
		c.batch.Calls[first].Group = int32(calls)
		c.batch.pending[first].txStart, c.batch.pending[first].txEnd = int32(replyStart), int32(len(c.batch.local))
	}
	return nil
}

// mayGrowReply reports whether EXEC may run a queued command. A command that the connection answers itself,
// such as INFO, can have a reply far larger than its frame. So once the reply to EXEC is too large, only plain calls go on.
func (c *conn) mayGrowReply(v *invocation) bool {
	b, t := c.batch, &c.tx
	t.replyTooLarge = t.replyTooLarge || len(b.local) > 2*wire.MaxCommand || !b.replyMemory.Resize(len(b.local)/2)
	return !t.replyTooLarge || v.command.isCall() && v.script == nil
}
