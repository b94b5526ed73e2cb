// Package codec has the numbers and texts that the engine's binary formats are built from.
// Fixed-size numbers are little-endian, and a varint is unsigned LEB128.
package codec

import (
	"encoding/binary"
	"math"
)

// Reader takes an encoding apart. Once it has run out of input it returns zeros
// and stays failed, so a caller needs to check only once, at the end.
type Reader struct {
	// Rest is what has not been read yet.
	Rest   []byte
	Failed bool
}

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.Rest, r.Failed = nil, true }

// Take returns the next n bytes, which still belong to the input.
func (r *Reader) Take(n int) []byte {
	if uint(n) > uint(len(r.Rest)) {
		r.Fail()
		return nil
	}
	taken := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return taken
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Int64 reads what AppendInt64 wrote.
func (r *Reader) Int64() int64 {
	if b := r.Take(8); b != nil {
		return int64(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Uvarint reads a varint. It fails on one that an int64 cannot hold.
func (r *Reader) Uvarint() int64 {
	n, size := Uvarint(r.Rest)
	r.Rest = r.Rest[size:]
	if size == 0 {
		r.Fail()
	}
	return n
}

// Uvarint32 is Uvarint for a number that must fit into an int32.
func (r *Reader) Uvarint32() int32 {
	n := r.Uvarint()
	if n > math.MaxInt32 {
		r.Fail()
		return 0
	}
	return int32(n)
}

// Text reads what AppendText wrote. The result still belongs to the input.
func (r *Reader) Text() []byte { return r.Take(int(r.Uvarint())) }

// Uvarint returns the varint at the start of data and its size. The size is 0 if there is none that an int64 can hold.
func Uvarint(data []byte) (n int64, size int) {
	for shift := uint(0); size < len(data) && shift < 63; shift += 7 {
		b := data[size]
		n |= int64(b&0x7f) << shift
		size++
		if b < 0x80 {
			return n, size
		}
	}
	return 0, 0
}

// AppendText appends the length of b as a varint, and then b.
func AppendText[T string | []byte](dst []byte, b T) []byte {
	return append(AppendUvarint(dst, int64(len(b))), b...)
}

// AppendUvarint appends a number that is not negative.
func AppendUvarint(dst []byte, n int64) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendPadded appends n as a varint that is at least as long as that of most.
// A record then keeps its length, and so its place in the table, while n moves between 0 and most.
func AppendPadded(dst []byte, n, most int64) []byte {
	for most |= n; most >= 0x80; most >>= 7 {
		dst = append(dst, byte(n)|0x80)
		n >>= 7
	}
	return append(dst, byte(n))
}

// AppendUint16 appends two bytes.
func AppendUint16(dst []byte, n int) []byte { return binary.LittleEndian.AppendUint16(dst, uint16(n)) }

// AppendInt64 appends eight bytes.
func AppendInt64(dst []byte, n int64) []byte { return binary.LittleEndian.AppendUint64(dst, uint64(n)) }

// Flag returns bit if set is true, and otherwise 0.
func Flag(bit byte, set bool) byte {
	if set {
		return bit
	}
	return 0
}
