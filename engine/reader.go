package engine

import (
	"encoding/binary"
	"math"
)

// reader takes the engine's encodings apart. Once it has run out of input it
// returns zeros and stays failed, so a caller checks once, at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) fail() { r.rest, r.failed = nil, true }

func (r *reader) take(n int) []byte {
	if uint(n) > uint(len(r.rest)) {
		r.fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) int64() int64 {
	if b := r.take(8); b != nil {
		return int64(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// uvarint reads a number that is not negative.
func (r *reader) uvarint() int64 {
	n, size := uvarint(r.rest)
	if r.rest = r.rest[size:]; size == 0 {
		r.fail()
	}
	return n
}

// uvarint returns the number at the start of data and its size, or 0 if there is none that fits.
func uvarint(data []byte) (n int64, size int) {
	for shift := uint(0); size < len(data) && shift < 63; shift += 7 {
		b := data[size]
		if n, size = n|int64(b&0x7f)<<shift, size+1; b < 0x80 {
			return n, size
		}
	}
	return 0, 0
}

func (r *reader) uvarint32() int32 {
	n := r.uvarint()
	if n > math.MaxInt32 {
		r.fail()
		return 0
	}
	return int32(n)
}

// bytes reads what appendBytes wrote.
func (r *reader) bytes() []byte { return r.take(int(r.uvarint())) }

func appendBytes[T string | []byte](dst []byte, b T) []byte {
	return append(appendUvarint(dst, int64(len(b))), b...)
}

func appendUvarint(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// appendPadded writes n as a varint at least as long as that of like, so that
// a record keeps its length, and its place, while n moves up to like.
func appendPadded(dst []byte, n, like int64) []byte {
	for like |= n; like >= 0x80; like >>= 7 {
		dst = append(dst, byte(n)|0x80)
		n >>= 7
	}
	return append(dst, byte(n))
}

func appendUint16(dst []byte, n int) []byte { return binary.LittleEndian.AppendUint16(dst, uint16(n)) }

func appendInt64(dst []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(n)) }
