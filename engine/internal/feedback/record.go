package feedback

import "encoding/binary"

// A Controller is stored as little-endian 64-bit integers:
//
//	| scale | -1 | steppedAt | reportedAt | phase | previous.scale | previous.load | observingFrom | peaks... |
//
// Release 0.1.0 writes the first four alone, and ignores what follows them. It
// keeps a load that it has yet to act on in the second, where -1 means none.
const (
	scaleField = iota
	_
	steppedAtField
	reportedAtField
	phaseField
	previousScaleField
	previousLoadField
	observingFromField
	firstPeakField

	fieldSize  = 8
	recordSize = (firstPeakField + observedSeconds) * fieldSize
)

func field(record []byte, index int) int64 {
	return int64(binary.LittleEndian.Uint64(record[index*fieldSize:]))
}

// AppendTo appends the controller's record to dst.
func (c *Controller) AppendTo(dst []byte) []byte {
	head := []int64{c.scale, noReport, c.steppedAt, c.reportedAt, int64(c.phase), c.previous.scale, c.previous.load, c.observingFrom}
	for _, n := range append(head, c.peaks[:]...) {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(n))
	}
	return dst
}

// Decode reads a record. An empty one gives a new controller.
func Decode(record []byte) Controller {
	if len(record) < phaseField*fieldSize {
		return New()
	}
	c := idleAt(field(record, scaleField))
	c.steppedAt, c.reportedAt = field(record, steppedAtField), field(record, reportedAtField)
	if len(record) < recordSize {
		return c
	}
	c.phase, c.observingFrom = phase(field(record, phaseField)), field(record, observingFromField)
	c.previous = observation{field(record, previousScaleField), field(record, previousLoadField)}
	for i := range c.peaks {
		c.peaks[i] = field(record, firstPeakField+i)
	}
	return c
}

// ScaleIn returns the scale that a record gives at a time. Every call under an
// ADAPT rule needs that, so this reads no more of the record than it must.
func ScaleIn(record []byte, now int64) int64 {
	if len(record) < phaseField*fieldSize {
		return FullScale
	}
	return climbed(field(record, scaleField), field(record, reportedAtField), now)
}
