package resp

import (
	"math"
	"slices"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
)

const (
	maxQueuedCommands = 100_000
	// callCost is about what a queued command takes up once it is parsed.
	callCost = 384
	// argumentCost is about what each argument adds to that, past the first few.
	argumentCost = argumentSize + call.ClauseSize
)

var (
	errTransactionSize = call.Invalidf("a MULTI holds at most %d commands and 16 MiB", maxQueuedCommands)
	errAborted         = &call.Error{Code: "EXECABORT", Text: "Transaction discarded because of previous errors."}
)

// transaction is a connection's MULTI.
type transaction struct {
	// open stays set while EXEC parses the commands.
	open, broken bool
	// queue[start:] has the commands as frames. What lies before belongs to
	// transactions whose batch has not run yet.
	queue []byte
	start int
	// These count what the open transaction has. The arguments of a command
	// that takes any number of keys count as keys, and not as arguments.
	commands, arguments, keys int
	loan                      loan
}

func (t *transaction) end() {
	*t = transaction{queue: t.queue, start: len(t.queue), loan: t.loan}
}

// settle lets go of the transactions that have run.
func (t *transaction) settle() {
	if t.start == 0 {
		return
	}
	if cap(t.queue) > freeShare {
		t.queue = append([]byte(nil), t.queue[t.start:]...)
	} else {
		t.queue = append(t.queue[:0], t.queue[t.start:]...)
	}
	t.start = 0
	t.loan.cover(t.cost())
}

func (t *transaction) cost() int {
	const freeCalls = 1024 // a pipeline of ordinary size works whatever other clients hold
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
		if t.commands > maxQueuedCommands || len(t.queue)-t.start > maxCommand {
			err = errTransactionSize
		} else if !t.loan.cover(t.cost()) {
			err = errOverloaded
		}
		if err != nil {
			t.end()
			t.open, t.broken = true, true
			return err
		}
	}
	c.local = append(c.local, "+QUEUED\r\n"...)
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
	first, replyStart := len(c.pending), len(c.local)
	c.local = redcon.AppendArray(c.local, t.commands)
	for queue, starved := t.queue[t.start:], false; len(queue) > 0; {
		size, _ := c.repeat(queue, math.MaxInt)
		if queue = queue[size:]; len(queue) == 0 {
			break
		}
		count, _, _ := header(queue)
		c.args, size = parseWhole(slices.Grow(c.args[:0], count), queue)
		frame := queue[:size]
		queue = queue[size:]
		cmd, err := c.resolve(c.args)
		if err == nil && starved && cmd.run != nil {
			err = errOverloaded // the connection's own replies, such as INFO, can be far larger than their commands
		}
		if err == nil {
			err = c.executeFrame(cmd, c.args, frame, len(queue) > 0)
		}
		if err != nil {
			c.fail(err)
		}
		starved = starved || len(c.local) > 2*maxCommand || !c.replies.cover(len(c.local)/2)
	}
	if calls := len(c.pending) - first; calls > 0 {
		c.batch.Calls[first].Group = int32(calls)
		c.pending[first].txStart, c.pending[first].txEnd = int32(replyStart), int32(len(c.local))
	}
	return nil
}
