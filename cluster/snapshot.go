package cluster

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/internal/fault"
	"throttled/persistence"
)

// A snapshot is a scan of the engine, shard by shard, while calls go on. The
// entries that are applied meanwhile go into it too, in order, and because
// changes are absolute that makes it the exact state at the last of them.
//
// On the leader the scan also sees changes that are in doubt. So it ends only
// once they have committed, and is abandoned if they are rolled back.

// tap collects the entries for a snapshot. It is guarded by fsm.applying.
type tap struct {
	changes [][]byte
	spoiled bool
}

var errSpoiled = errors.New("the state was rolled back, replaced or upgraded during the snapshot")

func (f *fsm) spoilSnapshot() {
	if f.tap != nil {
		f.tap.spoiled = true
	}
}

// Snapshot implements raft.FSM. All the work is in Persist, which runs beside Apply.
func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.applying.Lock()
	defer f.applying.Unlock()
	f.tap = &tap{spoiled: f.broken}
	return snapshot{f, f.logBytes.Load(), f.current().Format}, nil
}

type snapshot struct {
	fsm *fsm
	// logBytes is how much of the log the snapshot replaces.
	logBytes int64
	format   int
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := s.write(sink)
	if err == nil {
		s.fsm.logBytes.Add(-s.logBytes)
	}
	return err
}

func (s snapshot) Release() {
	s.fsm.applying.Lock()
	defer s.fsm.applying.Unlock()
	s.fsm.tap = nil
}

func (s snapshot) write(to io.Writer) error {
	out := persistence.NewSnapshotWriter(to, s.format)
	var shard []byte
	for step := range engine.Shards {
		shard = s.fsm.engine.Dump(step, shard[:0])
		out.Add(shard)
		if _, _, err := s.addTapped(out); err != nil {
			return err
		}
	}
	fault.Point("snapshot.scanned")
	_, leading, err := s.addTapped(out)
	if err == nil && leading != nil {
		leading.barrier().wait() // if that fails the tap is spoiled
	}
	at, _, err := s.addTapped(out)
	if err != nil {
		return err
	}
	return out.Finish(at)
}

// addTapped writes the entries applied since it was last called, and returns where they lead.
func (s snapshot) addTapped(out persistence.SnapshotWriter) (persistence.Position, *epoch, error) {
	f := s.fsm
	f.applying.Lock()
	tapped, at, leading := *f.tap, f.current(), f.leading
	f.tap.changes = nil
	f.applying.Unlock()
	if tapped.spoiled {
		return at, nil, errSpoiled
	}
	for _, changes := range tapped.changes {
		out.Add(changes)
	}
	return at, leading, nil
}
