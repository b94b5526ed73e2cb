package engine

import (
	"encoding/binary"
	"slices"
)

// mark is some units, and the moment at which they are forgotten. In a tree
// it may stand for a whole node: then at is the latest below it and units their sum.
type mark struct {
	at, units int64
	node      int64
}

// A mark is stored as at and units, and above the leaves of a tree its node.
const (
	momentSize   = 8
	markSize     = 16
	nodeMarkSize = 24
)

// marks is a list in order of time. It is worked on as it is stored, since a
// call changes one mark of many. A place in it is an offset in data.
type marks struct {
	data []byte
	size int
}

// liveMarks returns those in data that are later than now.
func liveMarks(data []byte, size int, now int64) marks {
	m := marks{data, size}
	for len(m.data) >= size && m.field(0) <= now {
		m.data = m.data[size:]
	}
	return m
}

// unpack adds the stored marks that are later than now, which are of one unit if
// they are only moments, and returns their units.
func (m *marks) unpack(stored []byte, size int, now int64) (sum int64) {
	data := m.data
	for ; len(stored) >= size; stored = stored[size:] {
		if at, units := int64(binary.LittleEndian.Uint64(stored)), int64(1); at > now {
			if size == markSize {
				units = int64(binary.LittleEndian.Uint64(stored[momentSize:]))
			}
			data, sum = appendInt64(appendInt64(data, at), units), sum+units
		}
	}
	m.data = data
	return sum
}

func (m marks) appendMoments(dst []byte) []byte {
	for place := 0; place < len(m.data); place += m.size {
		dst = appendInt64(dst, m.field(place))
	}
	return dst
}

func (m marks) field(offset int) int64 { return int64(binary.LittleEndian.Uint64(m.data[offset:])) }

func (m marks) get(place int) mark {
	got := mark{at: m.field(place), units: m.field(place + 8)}
	if m.size == nodeMarkSize {
		got.node = m.field(place + markSize)
	}
	return got
}

// set replaces a mark, or removes it if the new one has no units. It returns the place of the next.
func (m *marks) set(place int, to mark) (next int) {
	if to.units == 0 {
		m.data = append(m.data[:place], m.data[place+m.size:]...)
		return place
	}
	stored := m.data[place:]
	binary.LittleEndian.PutUint64(stored[8:], uint64(to.units))
	binary.LittleEndian.PutUint64(stored, uint64(to.at))
	if m.size == nodeMarkSize {
		binary.LittleEndian.PutUint64(stored[markSize:], uint64(to.node))
	}
	return place + m.size
}

func (m *marks) insert(place int, added mark) {
	end := len(m.data)
	if m.data = slices.Grow(m.data, m.size)[:end+m.size]; place < end {
		copy(m.data[place+m.size:], m.data[place:])
	}
	m.set(place, added)
}

func (m marks) empty() bool { return len(m.data) == 0 }

func (m marks) lastAt() int64 { return m.field(len(m.data) - m.size) }

func (m marks) sum() (units int64) {
	for place := 0; place < len(m.data); place += m.size {
		units += m.field(place + 8)
	}
	return units
}

// search returns the place of the first mark at or after a moment, or the end. That is mostly near the end.
func (m marks) search(from int64) int {
	place := len(m.data)
	for place > 0 && m.field(place-m.size) >= from {
		place -= m.size
	}
	return place
}

// add puts units at their moment.
func (m *marks) add(added mark) {
	if place := m.search(added.at); place < len(m.data) && m.field(place) == added.at {
		m.set(place, mark{at: added.at, units: added.units + m.get(place).units})
	} else {
		m.insert(place, added)
	}
}

// take removes units as timeline.take does, and counts them off left.
func (m *marks) take(from int64, left *int64) {
	for place := m.search(from); place < len(m.data) && *left > 0; {
		got := m.get(place)
		taken := min(*left, got.units)
		got.units, *left = got.units-taken, *left-taken
		place = m.set(place, got)
	}
}

// findFromEnd returns the mark of the unit that has after units behind it, and how many
// of those are still to be passed. It is the zero mark if that unit is not in the list.
func (m marks) findFromEnd(after int64) (mark, int64) {
	for place := len(m.data) - m.size; place >= 0; place -= m.size {
		units := m.field(place + 8)
		if after < units {
			return m.get(place), after
		}
		after -= units
	}
	return mark{}, after
}
