package resp

import (
	"bytes"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"throttled/engine/call"
)

// round is one batch of a lane: a read from each client that is ready, one run, and a write to each.
type round struct {
	work
	server *Server
	lane   *lane
	// seats are those with calls in the batch, in their order.
	seats []*seat
	// overtake takes those seats out of the lane, says so on overtaken, and serves the rest.
	overtake  *time.Timer
	overtaken chan struct{}
}

func newRound(server *Server, l *lane) *round {
	r := &round{work: work{shared: true}, server: server, lane: l, overtaken: make(chan struct{})}
	r.replies.from, r.keysLoan.from = &server.inputs, &server.inputs
	r.overtake = time.AfterFunc(math.MaxInt64, func() {
		for _, s := range r.seats {
			l.remove(s)
		}
		close(r.overtaken)
		l.serve(server, true)
	})
	r.overtake.Stop()
	return r
}

// gather reads from clients. It reports whether there were some, and none that is in the round already.
func (r *round) gather(ready []*seat) (allNew bool) {
	allNew = len(ready) > 0
	for _, s := range ready {
		switch {
		case s.calls > 0:
			allNew = false
		case r.read(s):
			r.seats = append(r.seats, s)
		default:
			r.lane.giveBack(s)
		}
	}
	return allNew
}

// finish runs the batch and answers it. If it was overtaken, the lane is no longer this goroutine's.
func (r *round) finish() (slow, overtaken bool) {
	defer r.reset() // even with no seats: calls that were dropped have left their clauses
	if len(r.seats) == 0 {
		return false, false
	}
	r.server.commands.Add(int64(len(r.pending)))
	r.overtake.Reset(r.lane.patience)
	r.server.run(&r.batch)
	if overtaken = !r.overtake.Stop(); overtaken {
		<-r.overtaken
	}
	first := 0
	for _, s := range r.seats {
		calls := r.batch.Calls[first:][:s.calls]
		r.answer(s, first)
		first, s.calls = first+s.calls, 0
		// By itself, a client that is being denied is answered from memory, without waiting for others' commits.
		heldUp := r.batch.Delay == call.ForCommit && (calls[0].Limited || calls[0].Op == call.OpPeek)
		if overtaken {
			close(s.returned)
		} else if heldUp || s.unsent != nil {
			r.lane.giveBack(s)
		}
	}
	clear(r.seats)
	r.seats = r.seats[:0]
	return r.batch.Delay != call.NoDelay, overtaken
}

// read adds what a client has sent to the batch: all of it, or none.
func (r *round) read(s *seat) bool {
	f := &s.frames
	room := f.room(false)
	n := transfer(unix.SYS_RECVFROM, uintptr(s.fd), room[:min(len(room), laneBytes)])
	f.filled(n)
	start, first := f.start, len(r.pending)
	s.work = &r.work
	ok := n > 0 && !s.isDisconnected() && s.addQuickCalls(first+laneDepth)
	if s.work = nil; !ok {
		f.start, f.walked = start, 0
		r.truncate(first)
	}
	s.calls = len(r.pending) - first
	return ok
}

// addQuickCalls reports whether all that has arrived was quick calls, which left the batch with no more than most.
func (c *conn) addQuickCalls(most int) bool {
	if c.tx.open {
		return false // its commands are to be queued, not run
	}
	for {
		size, _ := c.repeat(c.frames.buffer[c.frames.start:], most)
		if c.frames.start += size; c.frames.drained() || len(c.pending) == most {
			return c.frames.drained()
		}
		if c.args, _ = c.frames.next(c.args, maxSmallCommand); len(c.args) == 0 {
			return false
		}
		cmd, err := c.resolve(c.args)
		if err != nil || c.executeFrame(cmd, c.args, c.frames.last, true) != nil {
			return false
		}
	}
}

func (r *round) answer(s *seat, first int) {
	r.out = r.out[:0]
	for i := first; i < first+s.calls; i++ {
		r.out = s.appendReply(r.out, &r.pending[i], &r.batch.Calls[i])
	}
	if n := transfer(unix.SYS_SENDTO, uintptr(s.fd), r.out); n < len(r.out) {
		s.unsent = bytes.Clone(r.out[n:])
	}
}
