package replica

import (
	"sync/atomic"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

const (
	// MaxOpenBytes bounds an entry. The batches that are already running may add to it.
	MaxOpenBytes = 8 << 20
	// largeBatch is more calls than one read from a client brings, so only a transaction has so many.
	largeBatch = 4096
	// largeEntryBytes is the size from which an entry may keep its callers waiting noticeably.
	largeEntryBytes = 256 << 10
)

// IsLarge reports whether a batch may write many megabytes.
func IsLarge(b *call.Batch) bool {
	return len(b.Calls) > largeBatch || b.Has(call.Heavy) && b.Has(call.Writes)
}

// entrySize keeps an epoch's entries within bounds. A batch that finds the open
// entry full waits until it is cut. What a batch writes is known only after it
// has run, so large batches also take turns.
type entrySize struct {
	// open and inFlight are the sizes of the entry that is being gathered and of the one that Raft has.
	open, inFlight atomic.Int64
	// turn holds a value while a large batch waits for room or runs.
	turn chan struct{}
	// over is closed when the epoch ends.
	over <-chan struct{}
}

// takeTurn waits until no other large batch is running, and reports whether the caller may go on.
// If so, the caller must call endTurn.
func (s *entrySize) takeTurn() bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-s.over:
	case <-time.After(timeout.MaxQueueing):
	}
	return false
}

func (s *entrySize) endTurn() { <-s.turn }

func (s *entrySize) full() bool { return s.open.Load() > MaxOpenBytes }

// awaitRoom reports whether the open entry has room. It keeps asking for a
// commit, because the bytes may be of a batch that was cut before it was
// counted, and nobody else may be waiting for the commit that clears them.
func (s *entrySize) awaitRoom(askForCommit func()) bool {
	for began := clock.Uptime(); s.full(); {
		if clock.Uptime()-began > timeout.MaxQueueing {
			return false
		}
		askForCommit()
		select {
		case <-s.over:
			return false
		case <-time.After(timeout.RetryPause):
		}
	}
	return true
}

// busy reports whether a large write is under way, so that answers may be slow.
func (s *entrySize) busy() bool {
	return len(s.turn) > 0 || s.open.Load()+s.inFlight.Load() > largeEntryBytes
}
