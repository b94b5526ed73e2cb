package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Entry is the payload of one Raft log entry.
type Entry struct {
	// Format is the cluster's. A release that knows only earlier ones refuses the entry.
	Format int
	// Epoch is the index of the entry that opened this one's epoch, and
	// Sequence its place there, from 1. Both are 0 in an entry that opens an epoch.
	Epoch, Sequence uint64
	// Time is the leader's, and no earlier than that of any call in the entry.
	Time int64
	// Formed, in an opening entry, says that a majority of the first members has voted.
	Formed bool
	// Changes is in the engine's format.
	Changes []byte
}

// EntryHeader is the size of what precedes the changes: the format version, a
// byte of flags, then the epoch, sequence and time, little-endian.
const EntryHeader = 2 + 3*8

// PutHeader writes all but the changes into the first EntryHeader bytes of data.
func (e Entry) PutHeader(data []byte) {
	data[0], data[1] = byte(e.Format), 0
	if e.Formed {
		data[1] = 1
	}
	binary.LittleEndian.PutUint64(data[2:], e.Epoch)
	binary.LittleEndian.PutUint64(data[10:], e.Sequence)
	binary.LittleEndian.PutUint64(data[18:], uint64(e.Time))
}

// ReadEntry decodes an entry, whose changes stay in data.
func ReadEntry(data []byte) (Entry, error) {
	if len(data) < EntryHeader {
		return Entry{}, errors.New("the entry is cut short")
	}
	if err := checkFormat(int(data[0])); err != nil {
		return Entry{}, err
	}
	return Entry{
		Format:   int(data[0]),
		Formed:   data[1] != 0,
		Epoch:    binary.LittleEndian.Uint64(data[2:]),
		Sequence: binary.LittleEndian.Uint64(data[10:]),
		Time:     int64(binary.LittleEndian.Uint64(data[18:])),
		Changes:  data[EntryHeader:],
	}, nil
}

// Format is the newest version of the data directory, entries and snapshots. This release
// reads every one up to it, and writes the one that its cluster has.
const Format = 2

func checkFormat(version int) error {
	if version > Format {
		return fmt.Errorf("it has format %d, and this release reads up to %d: run a newer throttled", version, Format)
	}
	if version < 1 {
		return fmt.Errorf("it has the unknown format %d", version)
	}
	return nil
}
