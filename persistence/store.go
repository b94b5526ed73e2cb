package persistence

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"throttled/internal/recent"
)

// Store is Raft's log and its votes. It adds to raft-boltdb a checksum on
// every value, and measures how long the disk takes.
type Store struct {
	bolt   *raftboltdb.BoltStore
	logger hclog.Logger
	opened time.Time
	// writing is held for each write, and writingSince is when that write began,
	// as the time since opened. It is 0 between writes.
	writing      sync.Mutex
	writingSince atomic.Int64
	// appending is the size of the entries that are being written, if any are.
	appending atomic.Int64
	writeTime recent.Median

	// pending is the append that has returned to Raft and is still being synced, if there is one.
	pending atomic.Pointer[pendingAppend]
	// Overlap, if set, says whether this node leads others, so that an append may return before it is synced.
	Overlap func() bool
	// KeepFrom, if set, returns the first entry that compaction must leave for other members.
	KeepFrom func() uint64

	// voteTerm is the term of the vote that Raft's main loop is storing.
	voteTerm []byte

	// truncated says that the end of the log has been deleted since the last append.
	truncated atomic.Bool

	// fillsHoles says that the file system gains from fillHole.
	fillsHoles bool
	// The next four are guarded by writing. file is bolt's, and has no hole before filled.
	file    *os.File
	filled  int64
	appends int
	broken  error

	failed chan error
}

const (
	checksumSize  = 4
	fullDiskPause = 250 * time.Millisecond

	// slowestDisk is the rate, in bytes a second, below which a large write counts as stalled.
	slowestDisk = 4 << 20
	// smallWrite is the size up to which the time of a write is mostly that of its syncs.
	smallWrite = 256 << 10

	termKey = "CurrentTerm"
)

func newStore(bolt *raftboltdb.BoltStore, file *os.File, logger hclog.Logger) *Store {
	return &Store{bolt: bolt, file: file, fillsHoles: overwritesInPlace(file), logger: logger, opened: time.Now(), failed: make(chan error, 1)}
}

// Failed delivers the error after which the store cannot be trusted.
func (s *Store) Failed() <-chan error { return s.failed }

func (s *Store) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Stalled returns how long the present write has taken so far, less the time that its size accounts for.
func (s *Store) Stalled() time.Duration {
	allowance := time.Duration(s.appending.Load()) * (time.Second / slowestDisk)
	if f := s.pending.Load(); f != nil {
		return time.Since(f.since) - allowance
	}
	if since := s.writingSince.Load(); since != 0 {
		return time.Since(s.opened) - time.Duration(since) - allowance
	}
	return 0
}

// WriteTime returns how long it has lately taken to make a small write durable.
// Raft stores its term when it starts, so every node has measured one.
func (s *Store) WriteTime() time.Duration { return s.writeTime.Value() }

// write runs one transaction. A full disk refuses it cleanly. After any other
// error the kernel may have dropped pages that still read back as written, so
// nothing more is written, or acknowledged, by this process.
func (s *Store) write(transaction func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.broken != nil {
		return s.broken
	}
	began, size := time.Since(s.opened), s.appending.Load()
	s.writingSince.Store(int64(began) + 1)
	defer s.writingSince.Store(0)
	err := transaction()
	if err == nil && size <= smallWrite {
		s.writeTime.Add(time.Since(s.opened) - began)
	}
	if err != nil && !causedByFullDisk(err, s.file, size) {
		s.broken = fmt.Errorf("the disk failed: %w", err)
		s.fail(s.broken)
	}
	return err
}

// retryUntilWritten repeats a write until it is on disk. A node with a full disk then
// falls silent, and goes on when there is room.
func (s *Store) retryUntilWritten(write func() error) {
	for err := write(); err != nil; err = write() {
		s.logger.Error("cannot write to the data directory", "error", err)
		time.Sleep(fullDiskPause)
	}
}

// Close waits for a write that is under way.
func (s *Store) Close() error {
	s.awaitPendingAppend()
	return s.bolt.Close()
}
