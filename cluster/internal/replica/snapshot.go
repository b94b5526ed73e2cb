package replica

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/engine/format"
	"throttled/internal/fault"
	"throttled/persistence"
)

// A snapshot is a scan of the engine, shard by shard, while calls go on. The
// entries that are applied meanwhile go into it too, in order, and because
// each change sets a whole record, the result is the exact state after the last of them.
//
// On the leader the scan also sees changes that have not committed. So it ends only
// once they have committed, and is abandoned if they are rolled back.

// recording collects the entries that are applied during a snapshot. It is guarded by
// StateMachine.applying.
type recording struct {
	changes [][]byte
	invalid bool
}

var errSnapshotInvalid = errors.New("the state was rolled back, replaced or upgraded during the snapshot")

// invalidateSnapshot makes the snapshot that is being taken fail, if there is one.
func (m *StateMachine) invalidateSnapshot() {
	if m.recording != nil {
		m.recording.invalid = true
	}
}

// Snapshot implements raft.FSM. All the work is in Persist, which runs beside Apply.
func (m *StateMachine) Snapshot() (raft.FSMSnapshot, error) {
	m.applying.Lock()
	defer m.applying.Unlock()
	m.recording = &recording{invalid: m.broken}
	return snapshot{m, m.logBytes.Load(), m.Position().Format}, nil
}

type snapshot struct {
	machine *StateMachine
	// logBytes is how much of the log the snapshot replaces.
	logBytes int64
	format   format.Version
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	err := s.write(sink)
	if err == nil {
		s.machine.logBytes.Add(-s.logBytes)
	}
	return err
}

func (s snapshot) Release() {
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	s.machine.recording = nil
}

func (s snapshot) write(to io.Writer) error {
	out := persistence.NewSnapshotWriter(to, s.format)
	var shard []byte
	for step := range engine.Shards {
		shard = s.machine.engine.Dump(step, shard[:0])
		out.Add(shard)
		if _, _, err := s.addRecorded(out); err != nil {
			return err
		}
	}
	fault.Point("snapshot.scanned")
	_, leading, err := s.addRecorded(out)
	if err == nil && leading != nil {
		leading.Barrier().Wait() // If this commit fails, the rollback makes the recording invalid.
	}
	at, _, err := s.addRecorded(out)
	if err != nil {
		return err
	}
	return out.Finish(at)
}

// addRecorded writes the entries that were applied since it was last called. It returns the
// position after them, and this node's epoch if it leads.
func (s snapshot) addRecorded(out persistence.SnapshotWriter) (persistence.Position, *Epoch, error) {
	m := s.machine
	m.applying.Lock()
	recorded, at, leading := *m.recording, m.Position(), m.leading
	m.recording.changes = nil
	m.applying.Unlock()
	if recorded.invalid {
		return at, nil, errSnapshotInvalid
	}
	for _, changes := range recorded.changes {
		out.Add(changes)
	}
	return at, leading, nil
}
