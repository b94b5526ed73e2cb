package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"throttled/internal/fault"
)

// This file is the Store as a raft.LogStore.
//
// bolt writes a whole leaf again to add a value to it, and splits no leaf of
// fewer than five values, so each entry would reach the disk four or five
// times. A large one is therefore followed by enough empty records to make
// bolt split behind it. Their keys lie between those of the entries.
const (
	keysPerEntry   = 8
	paddingRecords = 4
	largeEntry     = 8 << 10

	// fillInterval is how many appends pass between two calls of fillHole.
	fillInterval = 16

	// compactionStep is how many entries one transaction deletes: appends wait for it.
	compactionStep = 256
)

// logChecksum returns the CRC-32C that is stored in a record's Extensions. It covers these bytes,
// with numbers little-endian:
//
//	| index: u64 | term: u64 | type: u8 | data |
func logChecksum(log *raft.Log) []byte {
	var header [17]byte
	binary.LittleEndian.PutUint64(header[:], log.Index)
	binary.LittleEndian.PutUint64(header[8:], log.Term)
	header[16] = byte(log.Type)
	return binary.LittleEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header[:], castagnoli), castagnoli, log.Data))
}

// FirstIndex implements raft.LogStore.
func (s *Store) FirstIndex() (uint64, error) {
	key, err := s.bolt.FirstIndex()
	return key / keysPerEntry, err
}

// LastIndex implements raft.LogStore.
func (s *Store) LastIndex() (uint64, error) {
	s.awaitPendingAppend()
	key, err := s.bolt.LastIndex()
	return key / keysPerEntry, err
}

// GetLog implements raft.LogStore.
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	s.AwaitDurable(index)
	err := s.bolt.GetLog(index*keysPerEntry, log)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	log.Index = index
	if err != nil || string(log.Extensions) != string(logChecksum(log)) {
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
	s.awaitPendingAppend()
	if s.overlaps(logs) {
		s.appendInBackground(logs)
		return nil
	}
	// After Raft deletes the end of the log, it updates its own last index only if the append
	// that replaces those entries succeeds. So that append must not fail.
	if s.truncated.Swap(false) {
		s.retryUntilWritten(func() error { return s.append(logs) })
		return nil
	}
	return s.append(logs)
}

func (s *Store) append(logs []*raft.Log) error {
	records := make([]*raft.Log, 0, len(logs)+paddingRecords)
	size := 0
	for _, log := range logs {
		size += len(log.Data)
		record := *log
		record.Index, record.Extensions = log.Index*keysPerEntry, logChecksum(log)
		records = append(records, &record)
		for i := uint64(1); i <= paddingRecords && len(log.Data) >= largeEntry; i++ {
			records = append(records, &raft.Log{Index: record.Index + i})
		}
	}
	fault.Point("log.before-append")
	defer fault.Point("log.after-append")
	s.appending.Store(int64(size))
	defer s.appending.Store(0)
	return s.write(func() error {
		s.appends++
		// A large entry would gain less from a quicker sync than it costs to write its blocks twice.
		if s.fillsHoles && s.appends%fillInterval == 0 && len(records) == len(logs) {
			s.filled = fillHole(s.file, s.filled)
		}
		return s.bolt.StoreLogs(records)
	})
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	end, err := s.LastIndex()
	if last >= end {
		s.truncated.Store(true)
	} else if s.KeepFrom != nil {
		last = min(last, max(s.KeepFrom(), 1)-1)
	}
	// Only a prefix may go in steps: a crash must never leave a gap in the log.
	for stepwise := last < end; err == nil && first <= last; {
		through := last
		if stepwise {
			through = min(last, first+compactionStep-1)
		}
		err = s.write(func() error { return s.bolt.DeleteRange(first*keysPerEntry, through*keysPerEntry+paddingRecords) })
		first = through + 1
		fault.Point("log.after-delete")
	}
	return err
}

// dropUnlessItLeadsTo empties the log unless it agrees with a snapshot at the snapshot's index.
// Raft would keep the tail of a superseded log, with its stale entries and a gap after it.
func (s *Store) dropUnlessItLeadsTo(snapshot *raft.SnapshotMeta) error {
	first, _ := s.FirstIndex()
	last, err := s.LastIndex()
	if err != nil || last == 0 || first > snapshot.Index {
		return err
	}
	var log raft.Log
	// An entry that cannot be read says nothing against those after it, which may have been acknowledged.
	if err := s.GetLog(snapshot.Index, &log); !errors.Is(err, raft.ErrLogNotFound) && (err != nil || log.Term == snapshot.Term) {
		return err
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
