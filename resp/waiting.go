package resp

import (
	"errors"
	"os"
	"slices"
	"sync"
	"time"
	"unique"

	"throttled/engine/call"
)

var (
	errBookedWaiter = &call.Error{Code: call.Uncertain, Text: "the wait was cut short, and the call's place stays booked"}
	errWaiter       = &call.Error{Code: call.TryAgain, Text: "the wait was cut short, and nothing was charged"}
)

// hold keeps back the reply to a WAIT call until it is final, or until the
// client leaves or the server stops. It reports whether the client has left.
func (c *conn) hold(request *call.Call) (left bool) {
	s := c.server
	s.waiters.Add(1)
	defer s.waiters.Add(-1)
	gone, stopWatching := c.watch()
	defer stopWatching()
	sleep := func(until <-chan struct{}) bool {
		select {
		case <-until:
			return true
		case <-gone:
			c.done, left = true, true
		case <-c.ctx.Done():
			c.done, left = true, true
		case <-s.closing:
		}
		return false
	}
	if request.Retry {
		if w := s.room.enter(request); !sleep(w.decided) && s.room.leave(w) {
			request.Err = errWaiter
		}
	}
	if request.Err == nil && !request.Limited && request.Wait > 0 {
		due := make(chan struct{})
		defer time.AfterFunc(time.Duration(request.Wait), func() { close(due) }).Stop()
		if request.Decision = request.After(request.Wait); !sleep(due) {
			request.Err = errBookedWaiter
		}
	}
	return left
}

// watch reads ahead, which is the only portable way to learn that the client has left.
func (c *conn) watch() (gone <-chan struct{}, stop func()) {
	left, stopped := make(chan struct{}), make(chan struct{})
	c.timed = false
	_ = c.socket.SetReadDeadline(time.Time{})
	go func() {
		defer close(stopped)
		for len(c.frames.buffer)-c.frames.start < maxReadAhead {
			room := c.frames.room(true)
			if room == nil {
				break
			}
			n, err := c.stream.Read(room)
			if c.frames.filled(n); err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					close(left)
				}
				return
			}
		}
		if c.socket.direct.awaitHangUp() {
			close(left)
		}
	}()
	return left, func() {
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
		<-stopped
		_ = c.socket.SetReadDeadline(time.Time{})
	}
}

// maxReadAhead keeps a waiter within its free share of memory. Outside Linux, one
// that has sent more is found to have left only when its wait ends.
const maxReadAhead = freeShare / 2

// waitingRoom tries again the WAIT calls that could not be booked. Those that
// are due together make one batch, in order of arrival, so thousands of
// waiters cost little more than one.
type waitingRoom struct {
	runner Runner

	// trying is held while calls are with the runner.
	trying sync.Mutex
	batch  call.Batch

	mutex   sync.Mutex
	waiters []*waiter
	timer   *time.Timer
	// alarm is when the timer fires; zero if it is not set.
	alarm time.Time
}

type waiter struct {
	request    *call.Call
	since, due time.Time
	// line is the same for calls that ask the same of the same keys.
	line unique.Handle[string]
	// decided is closed when the call has its final result.
	decided chan struct{}
}

// beat is how early a waiter may be tried, to share a batch with others. If that is too early it is tried again.
const beat = 2 * time.Millisecond

func (r *waitingRoom) enter(request *call.Call) *waiter {
	now := time.Now()
	w := &waiter{request: request, line: unique.Make(request.Demand()), since: now, due: now.Add(time.Duration(request.Wait)), decided: make(chan struct{})}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiters = append(r.waiters, w)
	r.wakeBy(w.due)
	return w
}

func (r *waitingRoom) wakeBy(due time.Time) {
	if r.timer == nil {
		r.timer = time.AfterFunc(time.Hour, r.tryDue)
	}
	if r.alarm.IsZero() || due.Before(r.alarm) {
		r.alarm = due
		r.timer.Reset(time.Until(due))
	}
}

// leave withdraws a waiter, and reports false if it has been decided after all.
func (r *waitingRoom) leave(w *waiter) bool {
	r.trying.Lock()
	defer r.trying.Unlock()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	i := slices.Index(r.waiters, w)
	if i >= 0 {
		r.waiters = slices.Delete(r.waiters, i, i+1)
	}
	return i >= 0
}

func (r *waitingRoom) tryDue() {
	r.trying.Lock()
	defer r.trying.Unlock()
	due := r.takeDue()
	// Those in one line are tried a few at a time, and no further than the first that is denied.
	stalled := map[unique.Handle[string]]time.Time{}
	for turn := 1; len(due) > 0; turn *= 8 {
		var next []*waiter
		next, due = nextInLine(due, turn, stalled)
		for chunk := range slices.Chunk(next, maxBatchCalls) {
			r.try(chunk)
		}
		for _, w := range next {
			if w.request.Retry {
				stalled[w.line] = w.due
			}
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiters = slices.DeleteFunc(r.waiters, func(w *waiter) bool {
		if w.request.Retry {
			r.wakeBy(w.due)
			return false
		}
		close(w.decided)
		return true
	})
}

// nextInLine returns up to turn waiters of each line, and those behind them.
// It puts off those in a stalled line, unless that would use up their time.
func nextInLine(waiters []*waiter, turn int, stalled map[unique.Handle[string]]time.Time) (next, behind []*waiter) {
	taken := map[unique.Handle[string]]int{}
	behind = waiters[:0]
	for _, w := range waiters {
		switch due, isStalled := stalled[w.line]; {
		case isStalled && w.deadline().After(due):
			w.due = due
		case isStalled || taken[w.line] < turn:
			taken[w.line]++
			next = append(next, w)
		default:
			behind = append(behind, w)
		}
	}
	return next, behind
}

func (w *waiter) deadline() time.Time { return w.since.Add(time.Duration(w.request.Within)) }

func (r *waitingRoom) takeDue() (due []*waiter) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.alarm = time.Time{}
	soon := time.Now().Add(beat)
	for _, w := range r.waiters {
		if w.due.Before(soon) {
			due = append(due, w)
		}
	}
	return due
}

func (r *waitingRoom) try(waiters []*waiter) {
	defer r.batch.Reset()
	now := time.Now()
	for _, w := range waiters {
		w.request.Waited = max(1, min(int64(now.Sub(w.since)), w.request.Within)) // not a first try
		*r.batch.Add(w.request.Op) = *w.request
	}
	r.runner.Run(&r.batch)
	now = time.Now()
	for i, w := range waiters {
		w.request.Result = r.batch.Calls[i].Result
		w.due = now.Add(time.Duration(w.request.Wait))
	}
}
