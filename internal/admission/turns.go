package admission

import (
	"context"
	"time"
)

// Turns is a semaphore for which nobody waits long. Waiters are served in the order of their arrival.
type Turns struct {
	taken   chan struct{}
	maxWait time.Duration
}

// NewTurns lets count holders work at once, and the others wait for up to maxWait.
func NewTurns(count int, maxWait time.Duration) *Turns {
	return &Turns{taken: make(chan struct{}, count), maxWait: maxWait}
}

// TryTake takes a turn if one is free now.
func (t *Turns) TryTake() bool {
	select {
	case t.taken <- struct{}{}:
		return true
	default:
		return false
	}
}

// Take waits for a turn. It reports false if the wait runs out or ctx ends first.
func (t *Turns) Take(ctx context.Context) bool {
	if t.TryTake() {
		return true
	}
	select {
	case t.taken <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(t.maxWait):
	}
	return false
}

// Release ends a turn that was taken.
func (t *Turns) Release() { <-t.taken }
