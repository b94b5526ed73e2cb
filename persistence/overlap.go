package persistence

import (
	"math"
	"time"

	"github.com/hashicorp/raft"
)

// Raft has the leader sync an entry before it sends it, which makes a commit
// four syncs in a row. A leader may do both at once (section 10.2.1 of Ongaro's
// thesis), so here its append returns early and a commit takes two.
//
// Raft then counts the leader's copy too soon. This is safe because nobody can
// see the difference:
//   - The state machine calls AwaitDurable before it applies an entry, so no
//     reply and no snapshot rests on one that is not synced here.
//   - Followers are told of no commit past Durable.
//   - Every other write first waits for the sync. That includes a change of members,
//     and the new term that this node must store before it can vote or follow.

// pendingAppend is an append that has returned and is not yet synced.
type pendingAppend struct {
	first  uint64
	since  time.Time
	synced chan struct{}
}

func (s *Store) overlaps(logs []*raft.Log) bool {
	return len(logs) == 1 && logs[0].Type == raft.LogCommand && s.Overlap != nil && s.Overlap()
}

func (s *Store) appendInBackground(logs []*raft.Log) {
	f := &pendingAppend{logs[0].Index, time.Now(), make(chan struct{})}
	s.pending.Store(f)
	go func() {
		s.retryUntilWritten(func() error { return s.append(logs) }) // Raft has already been told that the append succeeded.
		s.pending.Store(nil)
		close(f.synced)
	}()
}

// Durable returns an index up to which every entry that has been appended is on disk.
func (s *Store) Durable() uint64 {
	if f := s.pending.Load(); f != nil {
		return f.first - 1
	}
	return math.MaxUint64
}

// AwaitDurable returns once the entry at index, which has been appended, is on disk.
func (s *Store) AwaitDurable(index uint64) {
	if f := s.pending.Load(); f != nil && f.first <= index {
		<-f.synced
	}
}

func (s *Store) awaitPendingAppend() { s.AwaitDurable(math.MaxUint64) }
