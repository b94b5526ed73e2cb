package resp

import (
	"slices"
	"sync"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
)

// maxBatchCalls keeps a batch short enough to hold up no other for long.
const maxBatchCalls = 512

// work is the batch that a connection is putting together. Commands that the
// connection answers itself write to local; the others add a call, whose reply
// is woven in when the batch has run.
type work struct {
	batch   call.Batch
	pending []pendingReply
	local   []byte
	out     []byte
	// args is the present command, and expanded the one that its script makes.
	args, expanded [][]byte
	limits         limitCache
	shapes         shapes
	// scratch is for the arguments that a digest is made of.
	scratch []byte
	// heavy says that the batch has a heavy call, and so ends here; waits that it has one with WAIT.
	heavy, waits bool
	// shared says that the batch is a lane's, which takes only quick commands.
	shared bool
	// replies is the memory for a reply that is large.
	replies loan
	// keys counts the keys of the commands that may name any number of them, and keysLoan is their memory.
	keys     int
	keysLoan loan
}

// pendingReply is how to answer the call with the same index.
type pendingReply struct {
	command *command
	// offset is where in local the reply belongs.
	offset int
	// pick, from 1, keeps only that element of the reply, as a script may ask.
	pick  int32
	resp3 bool
	user  user
	// A call that begins a transaction has that reply's bounds in local.
	txStart, txEnd int32
}

var works = sync.Pool{New: func() any { return new(work) }}

func (c *conn) acquireWork() {
	c.work = works.Get().(*work)
	c.replies.from, c.keysLoan.from = &c.server.inputs, &c.server.inputs
}

func (c *conn) releaseWork() {
	const keptBytes, keptArguments = 4 * freeShare, 1024
	w := c.work
	c.work = nil
	if cap(w.out) <= keptBytes && cap(w.local) <= keptBytes && cap(w.args) <= keptArguments && cap(w.pending) <= 2*maxBatchCalls {
		works.Put(w)
	}
}

// flush runs the batch and sends every reply so far.
func (c *conn) flush() {
	if len(c.pending) == 0 {
		c.send(c.local)
	} else {
		c.run(&c.batch)
		c.sendReplies()
	}
	c.reset()
	c.replies.repay()
	c.tx.settle()
}

func (w *work) reset() {
	w.batch.Reset()
	w.local, w.keys = w.local[:0], 0
	w.keysLoan.repay()
	w.truncate(0)
}

// truncate drops the calls from an index on, and all that was learnt from parsing.
func (w *work) truncate(calls int) {
	for len(w.batch.Calls) > calls {
		w.batch.Drop()
	}
	w.limits.reset()
	w.shapes.reset()
	w.pending, w.waits, w.heavy = w.pending[:calls], false, false
}

func (c *conn) run(b *call.Batch) {
	if c.heavy {
		c.server.heavy.run(c.ctx, b, c.socket.direct.hasHungUp, c.server.run)
	} else {
		c.server.run(b)
	}
}

func (s *Server) run(b *call.Batch) {
	start := time.Since(s.started) // cheaper than time.Now, which reads two clocks
	s.options.Runner.Run(b)
	if observe := s.options.ObserveLatency; observe != nil {
		observe(time.Since(s.started) - start)
	}
}

func (c *conn) sendReplies() {
	out, sent := c.out[:0], 0
	for i := 0; i < len(c.pending); i++ {
		p, request := &c.pending[i], &c.batch.Calls[i]
		if request.Group > 0 && (isOutage(request.Err) || request.Err.RefusesAll()) {
			// No part of the transaction has an answer, so EXEC as a whole gets the error.
			out = c.server.appendError(append(out, c.local[sent:p.txStart]...), worstOutage(c.batch.Calls[i:][:request.Group]))
			sent, i = int(p.txEnd), i+int(request.Group)-1
			continue
		}
		if p.offset > sent {
			out, sent = append(out, c.local[sent:p.offset]...), p.offset
		}
		if request.Holds() {
			c.send(out) // the earlier replies need not wait
			out = out[:0]
			if behind := c.batch.Calls[i+1:]; !c.hold(request) && len(behind) > 0 {
				c.run(&call.Batch{Calls: behind})
			}
		}
		out = c.appendReply(out, p, request)
	}
	c.out = append(out, c.local[sent:]...)
	c.send(c.out)
}

func isOutage(err *call.Error) bool {
	return err != nil && (err.Code == call.TryAgain || err.Code == call.Uncertain)
}

func worstOutage(calls []call.Call) *call.Error {
	for i := range calls {
		if err := calls[i].Err; err != nil && err.Code == call.Uncertain {
			return err
		}
	}
	return calls[0].Err
}

func (c *conn) appendReply(out []byte, p *pendingReply, request *call.Call) []byte {
	if p.command.flags&adminOnly != 0 {
		c.audit(p.command, p.user, auditDetail(request), request.Err)
	}
	if request.Query != nil && request.Err == nil {
		if size := sizeOf(textsOf(request)); c.replies.cover(len(out) + size) {
			out = slices.Grow(out, size)
		} else {
			request.Err = errOverloaded
		}
	}
	if request.Err != nil {
		return c.server.appendError(out, request.Err)
	}
	start := len(out)
	if out = p.command.reply(out, request, p.resp3); p.pick > 0 {
		out = pickElement(out, start, int(p.pick), p.resp3)
	}
	return out
}

func sizeOf(items []string) (size int) {
	for _, item := range items {
		size += len(item) + len("$1000\r\n\r\n")
	}
	return size
}

func (c *conn) send(replies []byte) {
	if len(replies) > 0 {
		if _, err := c.stream.Write(replies); err != nil {
			c.done = true
		}
	}
	c.done = c.done || c.isDisconnected()
}

// fail answers the present command with an error.
func (c *conn) fail(err *call.Error) { c.local, c.streak = c.server.appendError(c.local, err), 0 }

func (s *Server) appendError(out []byte, err *call.Error) []byte {
	s.countError(err.Code)
	return redcon.AppendError(out, err.Error())
}
