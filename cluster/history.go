package cluster

import (
	"slices"
	"sync"
	"time"
)

// commitHistory remembers how far the leader had applied the log at recent
// moments. It turns a member's position into a delay. A count of entries would
// not do: a distant member that keeps up is behind by thousands of them under
// load. The zero value is ready, and it is safe for concurrent use.
type commitHistory struct {
	mutex sync.Mutex
	// samples is oldest first.
	samples []commitSample
}

type commitSample struct {
	at    time.Duration
	index uint64
}

// record notes the leader's index at an uptime, and forgets what is older than the window.
func (h *commitHistory) record(now, window time.Duration, index uint64) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.samples = slices.DeleteFunc(h.samples, func(s commitSample) bool { return s.at < now-window })
	h.samples = append(h.samples, commitSample{now, index})
}

// reached reports whether applied is where the leader was when first seen at or after an uptime.
func (h *commitHistory) reached(applied uint64, since time.Duration) bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, sample := range h.samples {
		if sample.at >= since {
			return applied >= sample.index
		}
	}
	return false
}
