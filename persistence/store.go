package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"throttled/internal/fault"
)

// Store is Raft's log and its votes. It adds to raft-boltdb a checksum on
// every value, and an eye on the disk.
type Store struct {
	bolt   *raftboltdb.BoltStore
	logger hclog.Logger
	opened time.Time
	// writing is held for each write, and writingSince is when that began, as time since opened; else 0.
	writing      sync.Mutex
	writingSince atomic.Int64

	// broken is guarded by writing.
	broken error
	failed chan error
}

const (
	checksumSize = 4
	// compactionStep is how many entries one transaction deletes: appends wait for it.
	compactionStep = 512
	fullDiskPause  = 250 * time.Millisecond

	termKey = "CurrentTerm"
)

func newStore(bolt *raftboltdb.BoltStore, logger hclog.Logger) *Store {
	return &Store{bolt: bolt, logger: logger, opened: time.Now(), failed: make(chan error, 1)}
}

// Failed delivers the error after which the store cannot be trusted.
func (s *Store) Failed() <-chan error { return s.failed }

func (s *Store) fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

// Stalled returns how long the present write has taken so far.
func (s *Store) Stalled() time.Duration {
	if since := s.writingSince.Load(); since != 0 {
		return time.Since(s.opened) - time.Duration(since)
	}
	return 0
}

// isFull matches by text, because bolt does not wrap every error.
func isFull(err error) bool {
	return err != nil && slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(full error) bool {
		return strings.Contains(err.Error(), full.Error())
	})
}

// write runs one transaction. A full disk refuses it cleanly. After any other
// error the kernel may have dropped pages that still read back as written, so
// nothing more is written, or acknowledged, by this process.
func (s *Store) write(transaction func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.broken != nil {
		return s.broken
	}
	s.writingSince.Store(int64(time.Since(s.opened)) + 1)
	defer s.writingSince.Store(0)
	err := transaction()
	if err != nil && !isFull(err) {
		s.broken = fmt.Errorf("the disk failed: %w", err)
		s.fail(s.broken)
	}
	return err
}

// Close waits for a write that is under way.
func (s *Store) Close() error { return s.bolt.Close() }

func logChecksum(log *raft.Log) []byte {
	var header [17]byte
	binary.LittleEndian.PutUint64(header[:], log.Index)
	binary.LittleEndian.PutUint64(header[8:], log.Term)
	header[16] = byte(log.Type)
	return binary.LittleEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header[:], castagnoli), castagnoli, log.Data))
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) { return s.bolt.FirstIndex() }

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) { return s.bolt.LastIndex() }

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	err := s.bolt.GetLog(index, log)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err != nil || log.Index != index || string(log.Extensions) != string(logChecksum(log)) {
		err = fmt.Errorf("log entry %d does not match its checksum", index)
		s.fail(err)
	}
	log.Extensions = nil
	return err
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements raft.LogStore.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	summed := make([]*raft.Log, len(logs))
	for i, log := range logs {
		summed[i] = new(*log)
		summed[i].Extensions = logChecksum(log)
	}
	fault.Point("log.before-append")
	defer fault.Point("log.after-append")
	return s.write(func() error { return s.bolt.StoreLogs(summed) })
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	end, err := s.LastIndex()
	// Only a prefix may go in steps: a crash must never leave a hole.
	for stepwise := last < end; err == nil && first <= last; {
		through := last
		if stepwise {
			through = min(last, first+compactionStep-1)
		}
		err = s.write(func() error { return s.bolt.DeleteRange(first, through) })
		first = through + 1
		fault.Point("log.after-delete")
	}
	return err
}

// dropUnlessItLeadsTo empties a log that a snapshot has superseded. Raft would
// keep its tail, stale entries included, with a hole after it.
func (s *Store) dropUnlessItLeadsTo(snapshot *raft.SnapshotMeta) error {
	first, _ := s.FirstIndex()
	last, err := s.LastIndex()
	if err != nil || last == 0 || first > snapshot.Index {
		return err
	}
	var log raft.Log
	if s.GetLog(snapshot.Index, &log) == nil && log.Term == snapshot.Term {
		return nil
	}
	return s.DeleteRange(first, last)
}

// verify reads every entry, and checks that none is missing after the snapshot's index.
func (s *Store) verify(snapshot uint64) error {
	first, _ := s.FirstIndex()
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	if first > snapshot+1 {
		return fmt.Errorf("the log starts at entry %d, and no snapshot covers what came before", first)
	}
	var log raft.Log
	for index := max(first, 1); index <= last; index++ {
		if err := s.GetLog(index, &log); err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	term, err := s.GetUint64([]byte(termKey))
	if term < log.Term || err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return errors.New("the current term is lost")
	}
	return nil
}
