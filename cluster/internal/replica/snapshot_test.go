package replica

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"testing"

	"github.com/hashicorp/raft"

	"throttled/persistence"
)

// slowDisk lets a test act in the middle of a snapshot, at each write.
type slowDisk struct {
	bytes.Buffer
	meanwhile func()
}

func (d *slowDisk) Write(p []byte) (int, error) {
	if d.meanwhile != nil {
		d.meanwhile()
	}
	return d.Buffer.Write(p)
}

func (r *testNode) writeSnapshot(to io.Writer) error {
	s, _ := r.machine.Snapshot()
	defer s.Release()
	return s.(snapshot).write(to)
}

func (r *testNode) restore(from io.Reader) {
	r.t.Helper()
	if err := r.machine.Restore(io.NopCloser(from)); err != nil {
		r.t.Fatal(err)
	}
}

// manyKeys are enough for a snapshot to take several writes.
const manyKeys = 10_000

// takeFromAll charges each of manyKeys keys, and returns the batches' last Decision.
func takeFromAll(e *Epoch) (last Decision) {
	for i := range manyKeys {
		last = e.Begin(take(strconv.Itoa(i), 1))
	}
	return last
}

func TestSnapshotBesideWritesIsTheStateAtItsPosition(t *testing.T) {
	leader, follower, restored := newTestNode(t), newTestNode(t), newTestNode(t)
	e := leader.leadEpoch(leader.openEpoch())
	follower.openEpoch()
	commitRound := func() {
		takeFromAll(e)
		entry := leader.cut(e)
		leader.apply(entry, nil)
		follower.apply(entry, nil)
	}
	commitRound()
	disk := &slowDisk{}
	disk.meanwhile = func() {
		commitRound()
		if follower.index == 4 {
			disk.meanwhile = nil
		}
	}
	if err := follower.writeSnapshot(disk); err != nil {
		t.Fatal(err)
	}
	restored.restore(disk)
	if at := restored.machine.Position(); at.Index != 4 || at.Epoch != e.id || at.Sequence != 3 {
		t.Fatalf("the position is %+v", at)
	}
	// Raft files the snapshot under the index at which it began, and replays from there.
	if restored.machine.Apply(&raft.Log{Index: 3, Data: encode(persistence.Entry{})}) == nil {
		t.Error("an entry that the snapshot holds was applied again")
	}
	for i := 0; i < manyKeys && !t.Failed(); i++ {
		restored.wantUsed(strconv.Itoa(i), 3)
	}
	restored.index = 4
	restored.apply(entryThatUses(e.id, 4, "0", 4), nil)
}

func TestSnapshotThatSawARolledBackChangeIsAbandoned(t *testing.T) {
	r := newTestNode(t)
	e := r.leadEpoch(r.openEpoch())
	inDoubt := takeFromAll(e)
	if err := r.writeSnapshot(&slowDisk{meanwhile: func() { r.machine.End(e) }}); !errors.Is(err, errSnapshotInvalid) {
		t.Errorf("the snapshot ended with %v", err)
	}
	wantOutcome(t, inDoubt, NotApplied)
}

func TestRestoreReplacesTheStateAndEndsTheEpoch(t *testing.T) {
	source, r := newTestNode(t), newTestNode(t)
	source.apply(entryThatUses(source.openEpoch(), 1, "new", 3), nil)
	var disk bytes.Buffer
	if err := source.writeSnapshot(&disk); err != nil {
		t.Fatal(err)
	}
	r.apply(entryThatUses(r.openEpoch(), 1, "old", 5), nil)
	open := r.leadEpoch(r.openEpoch()).Begin(take("open", 1))
	r.restore(&disk)
	wantOutcome(t, open, NotApplied)
	r.wantUsed("new", 3)
	r.wantUsed("old", 0)
	r.wantUsed("open", 0)
}
