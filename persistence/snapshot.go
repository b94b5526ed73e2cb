package persistence

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"throttled/engine/format"
)

const (
	snapshotMagic = "throttled snapshot\n"
	frameHeader   = 8
	// readStep is how much of a frame is read at a time, so that a damaged length allocates little.
	readStep = 4 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Position is how far a state machine has come: the index of the last log
// entry that it saw, and the header of the last one that it accepted.
type Position struct {
	Index uint64
	Entry
}

// SnapshotWriter writes a snapshot, which is also the format of a backup. After an error it does
// nothing, and Finish returns that error. Numbers are little-endian.
//
//	snapshot:  | snapshotMagic | format: u8 | frame of changes ... | empty frame | frame of the position |
//	frame:     | length: u32 | CRC-32C of the body: u32 | body |
//	position:  | index: u64 | the header of an Entry |
//
// The frames of changes are applied to the engine in order.
type SnapshotWriter struct{ out *bufio.Writer }

// NewSnapshotWriter starts a snapshot on w, in the format of the position that it will end with.
func NewSnapshotWriter(w io.Writer, version format.Version) SnapshotWriter {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.Write(append([]byte(snapshotMagic), byte(version)))
	return SnapshotWriter{out}
}

// Add appends changes.
func (w SnapshotWriter) Add(changes []byte) {
	if len(changes) > 0 {
		w.frame(changes)
	}
}

func (w SnapshotWriter) frame(data []byte) {
	header := binary.LittleEndian.AppendUint32(w.out.AvailableBuffer(), uint32(len(data)))
	_, _ = w.out.Write(binary.LittleEndian.AppendUint32(header, crc32.Checksum(data, castagnoli)))
	_, _ = w.out.Write(data)
}

// Finish ends the snapshot with the position that its changes lead to.
func (w SnapshotWriter) Finish(at Position) error {
	position := make([]byte, 8+HeaderSize(at.Format))
	binary.LittleEndian.PutUint64(position, at.Index)
	at.PutHeader(position[8:])
	w.frame(nil)
	w.frame(position)
	return w.out.Flush()
}

// ReadSnapshot passes a snapshot's changes to apply, which must not keep them, and returns its position.
func ReadSnapshot(r io.Reader, apply func(changes []byte) error) (Position, error) {
	in := frameReader{in: bufio.NewReader(r)}
	start := make([]byte, len(snapshotMagic)+1)
	if _, err := io.ReadFull(in.in, start); err != nil || string(start[:len(snapshotMagic)]) != snapshotMagic {
		return Position{}, errors.New("it is not a throttled snapshot or backup")
	}
	version := format.Version(start[len(snapshotMagic)])
	err := checkFormat(int(version))
	for err == nil {
		err = in.next()
		if err != nil || len(in.frame) == 0 {
			break
		}
		err = apply(in.frame)
	}
	if err == nil {
		err = in.next()
	}
	if err != nil {
		return Position{}, err
	}
	if len(in.frame) != 8+HeaderSize(version) {
		return Position{}, errors.New("it is damaged: its end is missing")
	}
	entry, err := ReadEntry(in.frame[8:])
	if err == nil && entry.Format != version {
		err = errors.New("it is damaged: it starts and ends in different formats")
	}
	entry.Changes = nil
	return Position{binary.LittleEndian.Uint64(in.frame), entry}, err
}

type frameReader struct {
	in    io.Reader
	frame []byte
}

func (r *frameReader) next() error {
	var header [frameHeader]byte
	_, err := io.ReadFull(r.in, header[:])
	r.frame = r.frame[:0]
	for left := int(binary.LittleEndian.Uint32(header[:])); left > 0 && err == nil; left -= readStep {
		start, step := len(r.frame), min(left, readStep)
		r.frame = slices.Grow(r.frame, step)[:start+step]
		_, err = io.ReadFull(r.in, r.frame[start:])
	}
	if err != nil {
		return fmt.Errorf("it is damaged or cut short: %w", err)
	}
	if crc32.Checksum(r.frame, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return errors.New("it is damaged: a checksum does not match")
	}
	return nil
}
