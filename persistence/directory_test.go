package persistence

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"throttled/engine/format"
)

// directoryWithLog has the entries from 1 to last, all of term 1.
func directoryWithLog(t *testing.T, last uint64) (*Directory, string) {
	path := t.TempDir()
	d := mustOpen(t, path)
	var logs []*raft.Log
	for index := range last {
		logs = append(logs, &raft.Log{Index: index + 1, Term: 1, Data: []byte("data")})
	}
	check(t, errors.Join(d.Store.SetUint64([]byte(termKey), 2), d.Store.StoreLogs(logs)))
	return d, path
}

func mustOpen(t *testing.T, path string) *Directory {
	t.Helper()
	d, err := Open(path, hclog.NewNullLogger())
	check(t, err)
	t.Cleanup(func() { d.Close() })
	return d
}

func beginSnapshot(t *testing.T, d *Directory, index, term uint64) raft.SnapshotSink {
	t.Helper()
	_, transport := raft.NewInmemTransport("")
	sink, err := d.Snapshots.Create(raft.SnapshotVersionMax, index, term, raft.Configuration{}, 1, transport)
	check(t, err)
	check(t, NewSnapshotWriter(sink, format.Newest).Finish(Position{Index: index, Entry: Entry{Format: format.Newest}}))
	return sink
}

func wantLog(t *testing.T, d *Directory, first, last uint64) {
	t.Helper()
	gotFirst, _ := d.Store.FirstIndex()
	if gotLast, err := d.Store.LastIndex(); err != nil || gotFirst != first || gotLast != last {
		t.Errorf("the log is from %d to %d (%v), want from %d to %d", gotFirst, gotLast, err, first, last)
	}
}

func TestSnapshotDropsOnlyALogThatDoesNotLeadToIt(t *testing.T) {
	for name, c := range map[string]struct{ index, term, first, last uint64 }{
		"of this log":     {3, 1, 1, 5},
		"of another term": {3, 2, 0, 0},
		"past its end":    {9, 1, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			d, path := directoryWithLog(t, 5)
			check(t, beginSnapshot(t, d, c.index, c.term).Close())
			wantLog(t, d, c.first, c.last)
			check(t, d.Close())
			wantLog(t, mustOpen(t, path), c.first, c.last)
		})
	}
}

func TestSnapshotKeepsALogThatIsDamagedAtItsIndex(t *testing.T) {
	d, _ := directoryWithLog(t, 5)
	check(t, d.Store.bolt.StoreLog(&raft.Log{Index: 3 * keysPerEntry, Term: 1, Data: []byte("rot")}))
	wantError(t, beginSnapshot(t, d, 3, 1).Close(), "checksum")
	wantLog(t, d, 1, 5)
}

func TestLogIsCompactedInSteps(t *testing.T) {
	d, _ := directoryWithLog(t, 3*compactionStep)
	check(t, d.Store.DeleteRange(1, 2*compactionStep+1))
	wantLog(t, d, 2*compactionStep+2, 3*compactionStep)
}

func TestCompactionLeavesWhatOtherMembersNeed(t *testing.T) {
	d, _ := directoryWithLog(t, 20)
	d.Store.KeepFrom = func() uint64 { return 8 }
	check(t, d.Store.DeleteRange(1, 15))
	wantLog(t, d, 8, 20)
	check(t, d.Store.DeleteRange(12, 20)) // a tail that conflicts with the leader's always goes
	wantLog(t, d, 8, 11)
}

func TestLogWithAHoleOrWithoutItsTermIsRefused(t *testing.T) {
	for cause, damage := range map[string]func(*Store) error{
		"entry 3":            func(s *Store) error { return s.DeleteRange(3, 3) },
		"no snapshot covers": func(s *Store) error { return s.DeleteRange(1, 2) },
		"term is lost":       func(s *Store) error { return s.SetUint64([]byte(termKey), 0) },
	} {
		d, path := directoryWithLog(t, 5)
		check(t, errors.Join(damage(d.Store), d.Close()))
		_, err := Open(path, hclog.NewNullLogger())
		wantError(t, err, cause)
	}
}

func TestSnapshotWithoutTheOtherFilesIsRefused(t *testing.T) {
	d, path := directoryWithLog(t, 5)
	check(t, errors.Join(beginSnapshot(t, d, 3, 1).Close(), d.Close()))
	check(t, errors.Join(os.Remove(filepath.Join(path, formatFile)), os.Remove(filepath.Join(path, boltFile))))
	_, err := Open(path, hclog.NewNullLogger())
	wantError(t, err, "raft.db is missing")
}

func TestUnfinishedSnapshotIsClearedAway(t *testing.T) {
	d, path := directoryWithLog(t, 5)
	sink := beginSnapshot(t, d, 3, 1)
	defer func() { _ = sink.Cancel() }()
	check(t, d.Close())
	if again := mustOpen(t, path); again.Identity != d.Identity {
		t.Errorf("the identity %+v has become %+v", d.Identity, again.Identity)
	}
	if left, err := os.ReadDir(filepath.Join(path, snapshotsDirectory)); err != nil || len(left) > 0 {
		t.Errorf("%v are left: %v", left, err)
	}
}

func TestFullDiskPassesAndAnyOtherFailureIsFinal(t *testing.T) {
	d, _ := directoryWithLog(t, 1)
	wantError(t, d.Store.write(func() error { return fullDiskErrors[0] }), fullDiskErrors[0].Error())
	check(t, d.Store.StoreLog(&raft.Log{Index: 2, Term: 1}))
	wantError(t, d.Store.write(func() error { return syscall.EIO }), syscall.EIO.Error())
	wantError(t, d.Store.StoreLog(&raft.Log{Index: 3, Term: 1}), "the disk failed")
	wantLog(t, d, 1, 2)
	if len(d.Store.Failed()) == 0 {
		t.Error("the failure was not reported")
	}
}
