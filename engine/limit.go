package engine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"throttled/engine/internal/wide"
	"throttled/engine/syntax"
)

// Limit is an algorithm and its numbers. It comes from Parse or SetThrottle,
// and does not change while a call uses it.
type Limit struct {
	algorithm Algorithm
	perCall   bool
	// calendar is set when a fixed window's period is a word.
	calendar calendarUnit
	anchored bool

	count, period int64
	// size is BURST, QUEUE (0 for none) or SLICES.
	size            int64
	warmup, penalty int64
	zone            *time.Location
	from            int64

	// spec is the algorithm's row, and capacity the largest cost that can ever pass.
	spec     *algorithm
	capacity int64

	// code is how the limit is stored ahead of a state. A call whose numbers
	// have not changed recognises its state by comparing these bytes.
	code       [maxCode]byte
	codeLength uint8
}

// A limit's code is a tag, then as varints the period, the count and, if the
// tag says so, the size and the warm-up. A period's low bits give its unit.
// Every key holds one, so the usual limits take four bytes or fewer.
const (
	maxCode = 1 + 4*9

	tagAlgorithm = 0x0f
	tagSize      = 0x10 // else the size is the usual one
	tagPerCall   = 0x20
	tagWarmup    = 0x40

	unitBits     = 3
	unitCalendar = 6
)

var periodUnits = [unitCalendar]int64{int64(syntax.Day), int64(time.Hour), int64(time.Minute), second, millisecond, 1}

// SetThrottle makes l the limit of a CL.THROTTLE call.
func (l *Limit) SetThrottle(maxBurst, count, periodSeconds int64) *Error {
	switch {
	case maxBurst < -1 || maxBurst >= MaxCount:
		return Invalidf("max_burst must be from -1 to 10^15 - 1, not %d", maxBurst)
	case count < 1 || count > MaxCount:
		return Invalidf("count must be from 1 to 10^15, not %d", count)
	case periodSeconds < 1 || periodSeconds > maxPeriod/second:
		return Invalidf("period must be from 1 to %d seconds (10 years), not %d", maxPeriod/second, periodSeconds)
	}
	*l = Limit{algorithm: Throttle, count: count, period: periodSeconds * second, size: maxBurst + 1}
	return l.finish()
}

// finish checks the bound that depends on several numbers, and encodes the limit.
func (l *Limit) finish() *Error {
	if l.algorithm <= LeakyBucket && l.count > 0 && wide.Mul(l.size, l.period).Ceil(l.count) > maxDebt {
		return Invalidf("a bucket of %d at %d per %s takes more than 100 years to refill", l.size, l.count, syntax.FormatDuration(l.period))
	}
	l.encode()
	return nil
}

// usualSize is the size of a limit that names none.
func (l *Limit) usualSize() int64 {
	switch l.algorithm {
	case Throttle, TokenBucket:
		return l.count
	case SlidingWindow:
		return defaultSlices
	default:
		return 0
	}
}

// derive fills in what follows from the limit's numbers.
func (l *Limit) derive() {
	l.spec, l.capacity = &algorithms[l.algorithm], l.count
	if l.algorithm <= TokenBucket || l.algorithm == LeakyBucket && l.size != 0 {
		l.capacity = l.size
	}
}

func (l *Limit) encode() {
	l.derive()
	tag := byte(l.algorithm)
	if l.perCall {
		tag |= tagPerCall
	}
	if l.warmup != 0 {
		tag |= tagWarmup
	}
	if l.size != l.usualSize() {
		tag |= tagSize
	}
	period := uint64(l.calendar)<<unitBits | unitCalendar
	for unit := 0; l.calendar == noCalendar; unit++ {
		if l.period%periodUnits[unit] == 0 {
			period = uint64(l.period/periodUnits[unit])<<unitBits | uint64(unit)
			break
		}
	}
	code := binary.AppendUvarint(append(l.code[:0], tag), period)
	code = binary.AppendUvarint(code, uint64(l.count))
	if tag&tagSize != 0 {
		code = binary.AppendUvarint(code, uint64(l.size))
	}
	if l.warmup != 0 {
		code = binary.AppendUvarint(code, uint64(l.warmup))
	}
	clear(l.code[len(code):])
	l.codeLength = uint8(len(code))
}

// appendCode appends the limit's code. Most are short enough to go as one word.
func (l *Limit) appendCode(dst []byte) []byte {
	if l.codeLength <= 8 {
		return binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(l.code[:]))[:len(dst)+int(l.codeLength)]
	}
	return append(dst, l.code[:l.codeLength]...)
}

// usageIn returns what follows the limit's code in a stored state, if that is of this limit under these numbers.
func (l *Limit) usageIn(stored []byte) (usage []byte, ok bool) {
	return bytes.CutPrefix(stored, l.code[:l.codeLength])
}

// decode reads what encode wrote.
func (l *Limit) decode(r *reader) {
	tag, period := r.byte(), r.uvarint()
	*l = Limit{algorithm: Algorithm(tag & tagAlgorithm), perCall: tag&tagPerCall != 0}
	l.count = r.uvarint()
	if l.size = l.usualSize(); tag&tagSize != 0 {
		l.size = r.uvarint()
	}
	if tag&tagWarmup != 0 {
		l.warmup = r.uvarint()
	}
	if n, unit := period>>unitBits, period%(1<<unitBits); unit < unitCalendar {
		l.period = n * periodUnits[unit]
	} else if n < int64(len(calendarUnits)) {
		l.calendar = calendarUnit(n)
		l.period = int64(calendarUnits[l.calendar].length)
	}
	if l.algorithm >= algorithmCount || l.period < minPeriod || l.period > maxPeriod {
		r.fail()
		l.algorithm = Throttle
	}
	l.derive()
}

// sameAs reports whether l and other count in the same state of a key.
func (l *Limit) sameAs(other *Limit) bool {
	return l.algorithm == other.algorithm && l.perCall == other.perCall &&
		(l.spec.anyPeriod || l.period == other.period && l.calendar == other.calendar)
}

// String describes the parts of the limit that are stored with a state.
func (l *Limit) String() string {
	period := syntax.FormatDuration(l.period)
	if l.calendar != noCalendar {
		period = strings.ToLower(calendarUnits[l.calendar].word)
	}
	text := fmt.Sprintf("%s %d %s", l.algorithm, l.count, period)
	switch {
	case l.algorithm <= TokenBucket:
		text += fmt.Sprintf(" BURST %d", l.size)
	case l.algorithm == LeakyBucket && l.size != 0:
		text += fmt.Sprintf(" QUEUE %d", l.size)
	case l.algorithm == SlidingWindow:
		text += fmt.Sprintf(" SLICES %d", l.size)
	}
	if l.warmup != 0 {
		text += " WARMUP " + syntax.FormatDuration(l.warmup)
	}
	if l.perCall {
		text += " PERCALL"
	}
	return text
}
