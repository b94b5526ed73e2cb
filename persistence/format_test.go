package persistence

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// These bytes are written out by the description in docs/formats.md, not by the code.
const sampleHeader = "\x01\x01" + "\x02\x00\x00\x00\x00\x00\x00\x00" + "\x03\x00\x00\x00\x00\x00\x00\x00" + "\x04\x03\x02\x01\x00\x00\x00\x00"

var (
	sampleHeaderV2 = "\x02" + sampleHeader[1:] + "\x08\x07\x06\x05\x00\x00\x00\x00"
	samplePosition = Position{9, Entry{Format: 1, Epoch: 2, Sequence: 3, Time: 0x01020304, Formed: true}}
	sampleChanges  = [][]byte{[]byte("123456789"), []byte("x")}
	sampleSnapshot = "throttled snapshot\n\x01" +
		"\x09\x00\x00\x00" + "\x83\x92\x06\xe3" + "123456789" + // the check value of CRC-32C
		framed("x") + "\x00\x00\x00\x00\x00\x00\x00\x00" + framed("\x09\x00\x00\x00\x00\x00\x00\x00"+sampleHeader)
)

func framed(data string) string {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(data)))
	return string(binary.LittleEndian.AppendUint32(header, crc32.Checksum([]byte(data), crc32.MakeTable(crc32.Castagnoli)))) + data
}

func writeAll(t *testing.T, changes [][]byte, at Position) []byte {
	t.Helper()
	var out bytes.Buffer
	w := NewSnapshotWriter(&out, at.Format)
	for _, c := range changes {
		w.Add(c)
	}
	check(t, w.Finish(at))
	return out.Bytes()
}

func readAll(data []byte) (changes [][]byte, at Position, err error) {
	at, err = ReadSnapshot(bytes.NewReader(data), func(c []byte) error {
		changes = append(changes, slices.Clone(c))
		return nil
	})
	return changes, at, err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want %q", err, cause)
	}
}

func TestFormat2KeepsTheHorizonInEntriesAndSnapshots(t *testing.T) {
	want := samplePosition
	want.Format, want.Horizon = 2, 0x05060708
	header := make([]byte, HeaderSize(want.Format))
	want.PutHeader(header)
	if string(header) != sampleHeaderV2 {
		t.Errorf("wrote %q", header)
	}
	if _, got, err := readAll(writeAll(t, nil, want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
}

func TestEntryFormat(t *testing.T) {
	want := samplePosition.Entry
	want.Changes = []byte("changes")
	if got, err := ReadEntry([]byte(sampleHeader + "changes")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v", got, err)
	}
	header := bytes.Repeat([]byte{0xff}, len(sampleHeader))
	want.PutHeader(header)
	if string(header) != sampleHeader {
		t.Errorf("wrote %q", header)
	}
	for cause, data := range map[string]string{
		"cut short": sampleHeader[:len(sampleHeader)-1], "run a newer throttled": "\x7f" + sampleHeaderV2[1:], "unknown format": "\x00" + sampleHeaderV2[1:],
	} {
		_, err := ReadEntry([]byte(data))
		wantError(t, err, cause)
	}
}

func TestSnapshotFormat(t *testing.T) {
	// Empty changes must not be taken for the end.
	if got := writeAll(t, [][]byte{sampleChanges[0], nil, sampleChanges[1]}, samplePosition); string(got) != sampleSnapshot {
		t.Errorf("wrote %q\n want %q", got, sampleSnapshot)
	}
	changes, at, err := readAll([]byte(sampleSnapshot))
	if err != nil || !reflect.DeepEqual(changes, sampleChanges) || !reflect.DeepEqual(at, samplePosition) {
		t.Errorf("read %q, %+v, %v", changes, at, err)
	}
}

func TestSnapshotWithAFrameOfSeveralReads(t *testing.T) {
	large := bytes.Repeat([]byte("0123456"), readStep/3)
	changes, _, err := readAll(writeAll(t, [][]byte{large}, samplePosition))
	if err != nil || len(changes) != 1 || !bytes.Equal(changes[0], large) {
		t.Errorf("read %d frames, %v", len(changes), err)
	}
}

func TestAnyCutOrFlippedBitOfASnapshotIsNoticed(t *testing.T) {
	for i := range len(sampleSnapshot) {
		if _, _, err := readAll([]byte(sampleSnapshot[:i])); err == nil {
			t.Errorf("the first %d bytes pass for a snapshot", i)
		}
	}
	for bit := range 8 * len(sampleSnapshot) {
		data := []byte(sampleSnapshot)
		data[bit/8] ^= 1 << (bit % 8)
		if _, _, err := readAll(data); err == nil {
			t.Errorf("bit %d can be flipped", bit)
		}
	}
}

func TestSnapshotStopsAtAChangeThatIsRefused(t *testing.T) {
	refused, calls := errors.New("refused"), 0
	_, err := ReadSnapshot(strings.NewReader(sampleSnapshot), func([]byte) error { calls++; return refused })
	if !errors.Is(err, refused) || calls != 1 {
		t.Errorf("got %v after %d calls", err, calls)
	}
}

func FuzzReadEntry(f *testing.F) {
	f.Add([]byte(sampleHeader + "changes"))
	f.Add([]byte(sampleHeaderV2 + "changes"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := ReadEntry(data)
		if err != nil {
			return
		}
		again := append(make([]byte, HeaderSize(entry.Format)), entry.Changes...)
		entry.PutHeader(again)
		if !bytes.Equal(again[2:], data[2:]) || entry.Formed != (data[1] != 0) {
			t.Errorf("%q is written back as %q", data, again)
		}
	})
}

func FuzzReadSnapshot(f *testing.F) {
	f.Add([]byte(sampleSnapshot), []byte("changes"), []byte("\x09\x00\x00\x00\x00\x00\x00\x00"+sampleHeader))
	f.Fuzz(func(t *testing.T, raw, changes, position []byte) {
		// A fuzzer cannot guess a checksum, so the second has right ones around its bytes.
		for _, data := range []string{string(raw), "throttled snapshot\n\x01" + framed(string(changes)) + framed("") + framed(string(position))} {
			read, at, err := readAll([]byte(data))
			if err != nil {
				continue
			}
			again, atAgain, err := readAll(writeAll(t, read, at))
			if err != nil || !reflect.DeepEqual(again, read) || !reflect.DeepEqual(atAgain, at) {
				t.Errorf("%q reads as %q at %+v, and once written back as %q at %+v: %v", data, read, at, again, atAgain, err)
			}
		}
	})
}
