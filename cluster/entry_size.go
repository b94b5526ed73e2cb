package cluster

import (
	"sync/atomic"
	"time"

	"throttled/engine/call"
)

const (
	// maxOpenBytes bounds an entry, give or take the batches that are running.
	maxOpenBytes = 8 << 20
	// largeBatch is more calls than one read from a client brings, so it takes a transaction.
	largeBatch = 4096
	// largeEntryBytes is the size from which an entry may keep its callers waiting noticeably.
	largeEntryBytes = 256 << 10
	// longestQueueing bounds a wait behind large entries that keep committing.
	longestQueueing = time.Minute
)

// isLarge reports whether a batch may write many megabytes.
func isLarge(b *call.Batch) bool {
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

// takeTurn reports whether the caller may go on. It must then call endTurn.
func (s *entrySize) takeTurn() bool {
	select {
	case s.turn <- struct{}{}:
		return true
	case <-s.over:
	case <-time.After(longestQueueing):
	}
	return false
}

func (s *entrySize) endTurn() { <-s.turn }

func (s *entrySize) full() bool { return s.open.Load() > maxOpenBytes }

// awaitRoom reports whether the open entry has room. It keeps asking for a
// commit, because the bytes may be of a batch that was cut before it was
// counted, and nobody else may be waiting for the commit that clears them.
func (s *entrySize) awaitRoom(askForCommit func()) bool {
	for began := uptime(); s.full(); {
		if uptime()-began > longestQueueing {
			return false
		}
		askForCommit()
		select {
		case <-s.over:
			return false
		case <-time.After(retryPause):
		}
	}
	return true
}

// busy reports whether a large write is under way, so that answers may be slow.
func (s *entrySize) busy() bool {
	return len(s.turn) > 0 || s.open.Load()+s.inFlight.Load() > largeEntryBytes
}
