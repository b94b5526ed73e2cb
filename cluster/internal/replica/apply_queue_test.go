package replica

import (
	"errors"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
)

// slowMachine takes a second for each entry, and notes the order of its work.
type slowMachine struct{ done []uint64 }

const snapshotMark, restoreMark = 1_000_001, 1_000_002

func (m *slowMachine) Apply(log *raft.Log) any {
	time.Sleep(time.Second)
	m.done = append(m.done, log.Index)
	return nil
}

func (m *slowMachine) StoreConfiguration(index uint64, _ raft.Configuration) {
	m.done = append(m.done, index)
}

func (m *slowMachine) Snapshot() (raft.FSMSnapshot, error) {
	m.done = append(m.done, snapshotMark)
	return nil, errSnapshotInvalid
}

func (m *slowMachine) Restore(io.ReadCloser) error {
	m.done = append(m.done, restoreMark)
	return nil
}

func TestFollowerQueuesEntriesInOrderWithoutHoldingRaftUp(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		machine, leads := new(slowMachine), false
		q := NewApplyQueue(machine, func() bool { return leads })
		q.Apply(&raft.Log{Index: 1})
		q.StoreConfiguration(2, raft.Configuration{})
		snapshot, _ := q.Snapshot()
		q.Apply(&raft.Log{Index: 3})
		if clock.Uptime() != 0 {
			t.Errorf("Raft was held up for %v", clock.Uptime())
		}
		if err := snapshot.Persist(nil); !errors.Is(err, errSnapshotInvalid) {
			t.Errorf("the snapshot gave %v", err)
		}
		_ = q.Restore(nil)
		q.Apply(&raft.Log{Index: 4})
		leads = true
		if result := q.Apply(&raft.Log{Index: 5}); result != nil {
			t.Errorf("a leader's entry gave %v", result)
		}
		if want := []uint64{1, 2, snapshotMark, 3, restoreMark, 4, 5}; !slices.Equal(machine.done, want) {
			t.Errorf("the order was %v, want %v", machine.done, want)
		}
	})
}

func TestApplyQueueIsBoundedByBytes(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		q, data := NewApplyQueue(new(slowMachine), func() bool { return false }), make([]byte, maxQueuedBytes/4)
		for range 6 {
			q.Apply(&raft.Log{Data: data})
		}
		if clock.Uptime() != 2*time.Second {
			t.Errorf("six entries, of which four fit, were queued in %v", clock.Uptime())
		}
		q.drain()
	})
}
