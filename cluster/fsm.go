package cluster

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/engine/format"
	"throttled/internal/fault"
	"throttled/persistence"
)

// fsm applies the log to the engine.
//
// Raft stamps an entry's term when it appends it, so changes that were decided
// under one leader's state could be appended under another's, and one entry can
// be dropped while the next commits. Entries are therefore fenced: one counts
// only if it is of the latest epoch, and the next in that epoch's sequence.
type fsm struct {
	engine *engine.Engine
	clock  *clock
	fail   func(error)
	// store is set under Raft, which may call an entry committed while this node is still syncing it.
	store *persistence.Store

	// applying is held while the engine is brought to a new position, or rolled back.
	applying sync.Mutex
	// leading is this node's epoch, if the engine has changes of its own.
	leading *epoch
	// tap is the snapshot that is being taken, if one is.
	tap *tap
	// broken says that the engine no longer matches any position.
	broken bool

	// position is written under applying.
	position atomic.Pointer[persistence.Position]
	// logBytes is about what the log has grown by since the last snapshot.
	logBytes atomic.Int64
}

// entryOverhead is about what an entry takes on disk beyond its data.
const entryOverhead = 256

func (f *fsm) current() persistence.Position {
	if at := f.position.Load(); at != nil {
		return *at
	}
	return persistence.Position{Entry: persistence.Entry{Format: 1}}
}

var errFenced = errors.New("the entry is not the next of the present epoch")

// Apply implements raft.FSM. It returns an error, or nil if the entry counted.
func (f *fsm) Apply(log *raft.Log) any {
	if f.store != nil {
		f.store.AwaitDurable(log.Index)
	}
	fault.Point("fsm.before-apply")
	f.applying.Lock()
	defer f.applying.Unlock()
	f.logBytes.Add(int64(len(log.Data)) + entryOverhead)
	at := f.current()
	if f.broken || log.Index <= at.Index { // a snapshot runs on past its own index
		return errFenced
	}
	entry, err := persistence.ReadEntry(log.Data)
	if err != nil {
		return f.breakDown(fmt.Errorf("cannot apply log entry %d: %w", log.Index, err))
	}
	at.Index = log.Index
	switch {
	case entry.Epoch == 0:
		f.rollBack()
		if entry.Format > at.Format {
			at.Format = entry.Format
			f.engine.Upgrade(format.Version(at.Format))
			f.spoilSnapshot() // which has to be in one format
		}
		at.Epoch, at.Sequence, at.Formed = log.Index, 0, at.Formed || entry.Formed
		f.position.Store(&at)
		return nil
	case entry.Epoch != at.Epoch || entry.Sequence != at.Sequence+1:
		f.position.Store(&at)
		return errFenced
	case f.leading == nil: // else the engine has these changes already
		if err := f.engine.Apply(entry.Changes); err != nil {
			return f.breakDown(fmt.Errorf("cannot apply log entry %d: %w", log.Index, err))
		}
		f.clock.follow(entry.Time)
	}
	at.Sequence, at.Time = entry.Sequence, entry.Time
	f.position.Store(&at)
	if f.leading != nil {
		f.leading.commit(entry.Sequence)
	}
	if f.tap != nil {
		f.tap.changes = append(f.tap.changes, entry.Changes)
	}
	return nil
}

// StoreConfiguration implements raft.ConfigurationStore. Without it Raft takes
// no snapshot while the last entry is a change of members.
func (f *fsm) StoreConfiguration(index uint64, _ raft.Configuration) {
	f.applying.Lock()
	defer f.applying.Unlock()
	if at := f.current(); index > at.Index {
		at.Index = index
		f.position.Store(&at)
	}
}

// followTime takes the leader's time from its card, since an idle cluster writes few entries.
func (f *fsm) followTime(leaderTime int64) {
	if !f.applying.TryLock() { // an entry or a snapshot brings a time of its own
		return
	}
	defer f.applying.Unlock()
	if f.leading == nil {
		f.clock.follow(leaderTime)
	}
}

// discountTime prepares the clock for an epoch of this node.
func (f *fsm) discountTime() {
	f.applying.Lock()
	defer f.applying.Unlock()
	f.clock.discount()
}

func (f *fsm) breakDown(err error) error {
	f.rollBack()
	f.broken = true
	f.fail(err)
	return err
}

// lead starts the epoch that the entry at index opened, unless another has followed.
func (f *fsm) lead(index uint64, start func(*engine.Journal) *epoch) *epoch {
	f.applying.Lock()
	defer f.applying.Unlock()
	if f.broken || f.current().Epoch != index {
		return nil
	}
	f.leading = start(f.engine.Lead())
	return f.leading
}

// publish lets calls into an epoch, unless it is over already.
func (f *fsm) publish(e *epoch) {
	f.applying.Lock()
	defer f.applying.Unlock()
	if f.leading == e {
		e.node.epoch.Store(e)
	}
}

// end ends an epoch of this node, if it is not over yet.
func (f *fsm) end(e *epoch) {
	f.applying.Lock()
	defer f.applying.Unlock()
	if f.leading == e {
		f.rollBack()
	}
}

// rollBack returns the engine to the committed state. An entry that is still
// in flight may commit after all, and is then applied like any other leader's.
func (f *fsm) rollBack() {
	if f.leading != nil {
		f.leading.journal.Rollback()
		f.leading.close()
		f.leading = nil
		f.clock.settle()
		f.spoilSnapshot()
	}
}

// Restore implements raft.FSM. The old table goes first, so that there are never two.
func (f *fsm) Restore(snapshot io.ReadCloser) error {
	f.applying.Lock()
	defer f.applying.Unlock()
	f.rollBack()
	f.spoilSnapshot()
	f.position.Store(nil) // which keeps the sweeper from a state that is not whole
	f.engine.Clear()
	fault.Point("restore.cleared")
	at, err := persistence.ReadSnapshot(snapshot, f.engine.Apply)
	if err != nil {
		return f.breakDown(fmt.Errorf("cannot restore the snapshot: %w", err))
	}
	fault.Point("restore.applied")
	f.position.Store(&at)
	f.logBytes.Store(0)
	f.clock.follow(at.Time)
	return nil
}
