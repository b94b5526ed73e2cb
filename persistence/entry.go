package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"

	"throttled/engine/format"
)

// Entry is the payload of one Raft log entry.
type Entry struct {
	// Format is the cluster's data format. A release that knows only earlier ones refuses the entry.
	Format format.Version
	// Epoch is the index of the entry that opened this one's epoch, and
	// Sequence its place there, from 1. Both are 0 in an entry that opens an epoch.
	Epoch, Sequence uint64
	// Time is the leader's time, which is no earlier than that of any call in the entry.
	Time int64
	// Horizon is the time before which no later epoch may serve, because this one may answer
	// grants that last until then without a commit. It is 0 in an entry that closes an epoch, and in format 1.
	Horizon int64
	// Formed, in an opening entry, says that a majority of the first members has voted.
	Formed bool
	// Changes is in the engine's format.
	Changes []byte
}

// headerV1 is the size of an entry's header in format 1.
const headerV1 = 2 + 3*8

// HeaderSize returns the size of the header that precedes an entry's changes.
func HeaderSize(version format.Version) int {
	if version == format.V1 {
		return headerV1
	}
	return headerV1 + 8
}

// PutHeader writes all but the changes into the first HeaderSize bytes of data. Numbers are
// little-endian. Format 1 has no horizon.
//
//	0        1        2        10          18       26        34
//	| format | formed | epoch  | sequence  | time   | horizon | changes ...
//	| u8     | 0 or 1 | u64    | u64       | i64    | i64     |
func (e Entry) PutHeader(data []byte) {
	data[0], data[1] = byte(e.Format), 0
	if e.Formed {
		data[1] = 1
	}
	binary.LittleEndian.PutUint64(data[2:], e.Epoch)
	binary.LittleEndian.PutUint64(data[10:], e.Sequence)
	binary.LittleEndian.PutUint64(data[18:], uint64(e.Time))
	if e.Format != format.V1 {
		binary.LittleEndian.PutUint64(data[headerV1:], uint64(e.Horizon))
	}
}

// ReadEntry decodes an entry, whose changes stay in data.
func ReadEntry(data []byte) (Entry, error) {
	if len(data) == 0 || len(data) < HeaderSize(format.Version(data[0])) {
		return Entry{}, errors.New("the entry is cut short")
	}
	if err := checkFormat(int(data[0])); err != nil {
		return Entry{}, err
	}
	entry := Entry{
		Format:   format.Version(data[0]),
		Formed:   data[1] != 0,
		Epoch:    binary.LittleEndian.Uint64(data[2:]),
		Sequence: binary.LittleEndian.Uint64(data[10:]),
		Time:     int64(binary.LittleEndian.Uint64(data[18:])),
	}
	if entry.Format != format.V1 {
		entry.Horizon = int64(binary.LittleEndian.Uint64(data[headerV1:]))
	}
	entry.Changes = data[HeaderSize(entry.Format):]
	return entry, nil
}

// checkFormat refuses a stored version number that this release cannot read.
func checkFormat(version int) error {
	if version > int(format.Newest) {
		return fmt.Errorf("it has format %d, and this release reads up to %d: run a newer throttled", version, format.Newest)
	}
	if version < int(format.V1) {
		return fmt.Errorf("it has the unknown format %d", version)
	}
	return nil
}

// EntryOverhead is about what an entry takes on disk beyond its data.
const EntryOverhead = 256
