package resp

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// round is one batch of a lane: a read from each client that is ready, one run, and a write to each.
type round struct {
	work
	server *Server
	lane   *lane
	// seats are those with calls in the batch, in their order.
	seats []*seat
}

func newRound(server *Server, l *lane) *round {
	r := &round{work: work{shared: true}, server: server, lane: l}
	r.batch.OnStall = func() {
		for _, s := range r.seats {
			l.remove(s)
		}
		go l.serve(server)
	}
	return r
}

// serve reports whether the batch had to wait, which has cost this goroutine its lane.
func (r *round) serve(ready []*seat) (stalled bool) {
	for _, s := range ready {
		if r.gather(s) {
			r.seats = append(r.seats, s)
		} else {
			r.lane.giveBack(s)
		}
	}
	if len(r.pending) > 0 {
		r.server.commands.Add(int64(len(r.pending)))
		r.server.run(&r.batch)
	}
	stalled = r.batch.Stalled
	first := 0
	for _, s := range r.seats {
		r.answer(s, first)
		if first += s.calls; stalled {
			close(s.returned)
		} else if s.unsent != nil {
			r.lane.giveBack(s)
		}
	}
	r.reset()
	clear(r.seats)
	r.seats = r.seats[:0]
	return stalled
}

// gather adds what a client has sent to the batch: all of it, or none.
func (r *round) gather(s *seat) bool {
	f := &s.frames
	room := f.room(false)
	n := transfer(unix.SYS_RECVFROM, uintptr(s.fd), room)
	f.filled(n)
	start, first := f.start, len(r.pending)
	s.work = &r.work
	ok := n > 0 && s.addQuickCalls(first+laneDepth)
	s.work, s.calls = nil, len(r.pending)-first
	if !ok {
		f.start, f.walked = start, 0
		r.truncate(first)
	}
	return ok
}

// addQuickCalls reports whether all that has arrived was quick calls, which left the batch with no more than most.
func (c *conn) addQuickCalls(most int) bool {
	for {
		size, _ := c.repeat(c.frames.buffer[c.frames.start:], most)
		if c.frames.start += size; c.frames.drained() || len(c.pending) == most {
			return c.frames.drained()
		}
		if c.args, _ = c.frames.next(c.args, maxSmallCommand); len(c.args) == 0 {
			return false
		}
		cmd, err := c.resolve(c.args)
		if err != nil || c.executeFrame(cmd, c.args, c.frames.last, true) != nil || c.waits {
			return false
		}
	}
}

func (r *round) answer(s *seat, first int) {
	r.out = r.out[:0]
	for i := first; i < first+s.calls; i++ {
		r.pending[i].resp3 = s.resp3 // it may repeat another client's call
		r.out = s.appendReply(r.out, &r.pending[i], &r.batch.Calls[i])
	}
	if n := transfer(unix.SYS_SENDTO, uintptr(s.fd), r.out); n < len(r.out) {
		s.unsent = bytes.Clone(r.out[n:])
	}
}
