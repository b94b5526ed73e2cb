package cluster

import (
	"sync"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
)

// retrier repeats work that needs a leader. It is safe for concurrent use.
type retrier struct {
	timeouts *timeout.Policy
	// stopped is closed when the node stops.
	stopped <-chan struct{}
	// leaderChanged is signalled when the leader changes or an epoch opens on this node.
	leaderChanged signal
}

// untilApplied repeats an attempt for as long as its outcome is NotApplied, up to the call
// time-out.
func (r *retrier) untilApplied(attempt func() replica.Outcome) replica.Outcome {
	for start := clock.Uptime(); ; {
		result := attempt()
		if result != replica.NotApplied || clock.Uptime()-start >= r.timeouts.Call() {
			return result
		}
		select {
		case <-r.leaderChanged.next():
		case <-time.After(timeout.RetryPause):
		case <-r.stopped:
			return replica.NotApplied
		}
	}
}

// signal wakes everyone who waits for something to change. The zero value is ready.
type signal struct {
	mutex   sync.Mutex
	channel chan struct{}
}

// next returns a channel that the next broadcast closes.
func (s *signal) next() <-chan struct{} {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) broadcast() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
