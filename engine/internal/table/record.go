package table

import "encoding/binary"

// A record lies in the arena as
//
//	size u16 | name length u16 | slack u8 | expires i64 | name | value | slack
//
// Slack is room for the value to grow in place. A record that has been
// deleted or moved keeps its size, so that scans step over it, and has an
// expiry of 0.
const (
	headerSize = 13
	maxSlack   = 255

	// MaxRecord bounds the length of a name and its value together.
	MaxRecord = 60 << 10
)

// Record is a view into a table, valid until that table next changes.
// A nil Record stands for one that is absent.
type Record []byte

func recordAt(arena []byte, offset int) Record {
	return arena[offset : offset+int(binary.LittleEndian.Uint16(arena[offset:]))]
}

func (r Record) valueStart() int { return headerSize + int(binary.LittleEndian.Uint16(r[2:])) }

// Name returns the bytes that the record is found by.
func (r Record) Name() []byte { return r[headerSize:r.valueStart()] }

// Value returns the bytes that were stored.
func (r Record) Value() []byte { return r[r.valueStart() : len(r)-int(r[4])] }

// Expires returns the moment from which the record may be swept.
func (r Record) Expires() int64 { return int64(binary.LittleEndian.Uint64(r[5:])) }

// Live reports whether the record is present and has not expired by now.
func (r Record) Live(now int64) bool { return r != nil && r.Expires() > now }

// room is the longest value that fits in place.
func (r Record) room() int { return len(r) - r.valueStart() }

func (r Record) setExpires(expires int64) { binary.LittleEndian.PutUint64(r[5:], uint64(expires)) }

// Growth returns how much more memory the table needs to hold value under
// name, where r is the record that is there now.
func (r Record) Growth(name, value []byte) int64 {
	if r == nil {
		return int64(headerSize + len(name) + len(value) + indexShare)
	}
	if len(value) <= r.room() {
		return 0
	}
	return int64(len(value) + slackFor(value) - r.room())
}

// slackFor is the room given to a value that has outgrown its place: what
// grew once, such as a sliding log, tends to grow again.
func slackFor(value []byte) int { return min(len(value), maxSlack/2) }
