package service

import (
	"context"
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

// Wait blocks until a call that [call.Call.Holds] has its final result and may go. If ctx ends or
// stopping is closed before then, the call gets an error instead. The call must have been through Run.
//
// It reports whether the wait was abandoned, which is when ctx ended it.
func (s *Service) Wait(ctx context.Context, stopping <-chan struct{}, request *call.Call) (abandoned bool) {
	s.Counters.waiters.Add(1)
	defer s.Counters.waiters.Add(-1)
	sleep := func(until <-chan struct{}) (completed bool) {
		select {
		case <-until:
			return true
		case <-ctx.Done():
			abandoned = true
		case <-stopping:
		}
		return false
	}
	if request.Retry {
		w := s.waiting.enter(request)
		if !sleep(w.decided) && s.waiting.leave(w) {
			request.Err = errWaiter
		}
	}
	// A call that has been booked for a later time has only to sleep until then.
	if request.Err == nil && !request.Limited && request.Wait > 0 {
		due := make(chan struct{})
		defer time.AfterFunc(time.Duration(request.Wait), func() { close(due) }).Stop()
		request.Decision = request.After(request.Wait)
		if !sleep(due) {
			request.Err = errBookedWaiter
		}
	}
	return abandoned
}

// waitingRoom tries again the WAIT calls that could not be booked. Those that
// are due together make one batch, in order of arrival, so thousands of
// waiters cost little more than one.
type waitingRoom struct {
	runner Runner

	// trying is held while the runner has the calls of waiters, so that none of them can leave meanwhile. It guards batch.
	trying sync.Mutex
	batch  call.Batch

	mutex   sync.Mutex
	waiters []*waiter
	timer   *time.Timer
	// alarm is when the timer fires; zero if it is not set.
	alarm time.Time
}

type waiter struct {
	request *call.Call
	// since is when the call began to wait, and due is when to try it next.
	since, due time.Time
	// demand is the same for calls that ask the same of the same keys.
	demand unique.Handle[string]
	// decided is closed when the call has its final result.
	decided chan struct{}
}

const (
	// earlyMargin is how early a waiter may be tried, to share a batch with others. If that is too early it is tried again.
	earlyMargin = 2 * time.Millisecond
	// maxRetryBatch keeps a batch of waiters short enough that it does not hold up other batches.
	maxRetryBatch = 512
)

func (r *waitingRoom) enter(request *call.Call) *waiter {
	now := time.Now()
	w := &waiter{request: request, demand: unique.Make(request.Demand()), since: now, due: now.Add(time.Duration(request.Wait)), decided: make(chan struct{})}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiters = append(r.waiters, w)
	r.wakeBy(w.due)
	return w
}

// wakeBy makes sure that the timer fires no later than due. The caller holds the mutex.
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

// tryDue tries the waiters whose time has come, and releases those that now have a final result.
func (r *waitingRoom) tryDue() {
	r.trying.Lock()
	defer r.trying.Unlock()
	due := r.takeDue()
	// Waiters with the same demand are tried a few at a time. Once one is denied the rest would be too,
	// so that demand is stalled until the denied waiter is due again.
	stalled := map[unique.Handle[string]]time.Time{}
	for count := 1; len(due) > 0; count *= 8 {
		var next []*waiter
		next, due = nextToTry(due, count, stalled)
		for chunk := range slices.Chunk(next, maxRetryBatch) {
			r.try(chunk)
		}
		for _, w := range next {
			if w.request.Retry {
				stalled[w.demand] = w.due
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

// nextToTry returns up to count waiters of each demand, and the waiters that are left behind them.
// It postpones a waiter whose demand is stalled, unless that would take it past its deadline.
func nextToTry(waiters []*waiter, count int, stalled map[unique.Handle[string]]time.Time) (next, behind []*waiter) {
	taken := map[unique.Handle[string]]int{}
	behind = waiters[:0]
	for _, w := range waiters {
		switch due, isStalled := stalled[w.demand]; {
		case isStalled && w.deadline().After(due):
			w.due = due
		case isStalled || taken[w.demand] < count:
			taken[w.demand]++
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
	soon := time.Now().Add(earlyMargin)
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
		// Waited is at least 1, since 0 would mark a first try.
		w.request.Waited = max(1, min(int64(now.Sub(w.since)), w.request.Within))
		*r.batch.Add(w.request.Op) = *w.request
	}
	r.runner.Run(&r.batch)
	now = time.Now()
	for i, w := range waiters {
		w.request.Result = r.batch.Calls[i].Result
		w.due = now.Add(time.Duration(w.request.Wait))
	}
}
