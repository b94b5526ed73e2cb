package persistence

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
)

// This file is the Store as a raft.StableStore.

// Raft stores a vote as its term and then its candidate. A crash between the two
// would give the new term's vote to an earlier candidate, whose log nobody has
// checked. So they are one record, which also spares an election four syncs.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
	// voteKey has the term as a varint, then the candidate.
	voteKey = "Vote"
)

// Set implements raft.StableStore. It does not return until the value is on
// disk, because Raft panics if it is told otherwise.
func (s *Store) Set(key, value []byte) error {
	switch string(key) {
	case voteTermKey:
		s.voteTerm = slices.Clone(value)
		return nil
	case voteCandidateKey:
		key, value = []byte(voteKey), slices.Concat(s.voteTerm, value)
	}
	s.awaitPendingAppend()
	s.retryUntilWritten(func() error { return s.set(key, value) })
	return nil
}

// set stores a value with its checksum:
//
//	| value | CRC-32C of the value: u32, little-endian |
func (s *Store) set(key, value []byte) error {
	summed := binary.LittleEndian.AppendUint32(value[:len(value):len(value)], crc32.Checksum(value, castagnoli))
	return s.write(func() error { return s.bolt.Set(key, summed) })
}

// Get implements raft.StableStore.
func (s *Store) Get(key []byte) ([]byte, error) {
	if name := string(key); name == voteTermKey || name == voteCandidateKey {
		vote, err := s.Get([]byte(voteKey))
		_, size := binary.Uvarint(vote)
		if name == voteTermKey {
			return vote[:size], err
		}
		return vote[size:], err
	}
	summed, err := s.bolt.Get(key)
	if err != nil {
		return nil, err // Raft knows "not found" by its text
	}
	end := len(summed) - checksumSize
	if end < 0 || crc32.Checksum(summed[:end], castagnoli) != binary.LittleEndian.Uint32(summed[end:]) {
		return nil, fmt.Errorf("the value of %s does not match its checksum", key)
	}
	return summed[:end], nil
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, n uint64) error {
	return s.Set(key, binary.AppendUvarint(nil, n))
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	n, _ := binary.Uvarint(value)
	return n, err
}

// RaiseTerm moves Raft's term past every one that this node has seen, and returns it.
func (s *Store) RaiseTerm() (uint64, error) {
	term, _ := s.GetUint64([]byte(termKey)) // A new directory has no term.
	return term + 1, s.set([]byte(termKey), binary.AppendUvarint(nil, term+1))
}
