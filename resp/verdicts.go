package resp

import (
	"encoding/binary"
	"slices"
	"strconv"
	"time"

	"throttled/engine/call"
)

// The replies to CL.THROTTLE and CL.TAKE are most of what the server writes.
// redcon would make three calls for each number in them; here most numbers are one store.

func replyThrottle(out []byte, request *call.Call, _ bool) []byte {
	retry := int64(-1)
	if request.Limited {
		retry = call.RoundUp(request.Wait, time.Second)
	}
	out, v, end := beginVerdict(out, '5', request.Limited)
	end = v.number(v.number(end, request.Limit), request.Remaining)
	end = v.number(v.number(end, retry), call.RoundUp(request.Reset, time.Second))
	return out[:len(out)+int(end)]
}

func replyDecision(out []byte, request *call.Call, _ bool) []byte {
	out, v, end := beginVerdict(out, '6', request.Limited)
	end = v.number(v.number(end, request.Limit), request.Remaining)
	end = v.number(v.number(end, call.RoundUp(request.Wait, time.Millisecond)), call.RoundUp(request.Reset, time.Millisecond))
	end = v.number(end, int64(request.Which))
	return out[:len(out)+int(end)]
}

// verdict is room for a reply. It is twice the longest, so that a word fits at any offset that a byte can hold.
type verdict [256 + 8]byte

// beginVerdict starts an array just past the end of out.
func beginVerdict(out []byte, elements byte, limited bool) (_ []byte, v *verdict, end uint8) {
	out = slices.Grow(out, len(v))
	v = (*verdict)(out[len(out):cap(out)])
	*(*[8]byte)(v[:]) = [8]byte([]byte("*0\r\n:0\r\n"))
	if v[1] = elements; limited {
		v[5] = '1'
	}
	return out, v, 8
}

// lines has the line of each number from -1 to 1999, with its length in the top byte.
var lines = func() (table [2001]uint64) {
	for i := range table {
		var line [8]byte
		line[7] = byte(copy(line[:], ":"+strconv.Itoa(i-1)+"\r\n"))
		table[i] = binary.LittleEndian.Uint64(line[:])
	}
	return table
}()

// number writes n, which is -1 or more, and returns where it ends.
func (v *verdict) number(at uint8, n int64) (end uint8) {
	if uint64(n+1) >= uint64(len(lines)) {
		return v.longNumber(at, uint64(n))
	}
	return v.line(at, lines[n+1])
}

func (v *verdict) line(at uint8, line uint64) (end uint8) {
	binary.LittleEndian.PutUint64(v[at:], line)
	return at + uint8(line>>56)
}

// longNumber writes the thousands, and over their line's end the last three digits of a line from 1000 on.
func (v *verdict) longNumber(at uint8, n uint64) (end uint8) {
	if thousands := n / 1000; thousands < uint64(len(lines)-1) {
		at = v.line(at, lines[thousands+1])
	} else {
		at = v.longNumber(at, thousands)
	}
	binary.LittleEndian.PutUint64(v[at-2:], lines[1001+n%1000]>>16)
	return at + 3
}
