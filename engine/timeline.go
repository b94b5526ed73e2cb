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

// timeline is a set of marks in order of time: the memory of a sliding log,
// and the expiries of a key's leases.
//
// The newest few are stored with the key, which for most keys is all of them.
// The rest go into a tree, a handful at a time. So a call reads and writes a
// bounded number of bytes however long the timeline is.
type timeline struct {
	// recent are later than anything in the tree, and none has expired.
	recent []mark
	tree   tree
	// total is the units that have not expired.
	total int64
}

const (
	// maxRecent covers the marks of a sliding window with the default slices.
	maxRecent = 12
	// hasTree is set in the stored count of recent marks if a tree follows them.
	hasTree = 0x80
)

func (t *timeline) reset(now int64) {
	t.recent, t.total = t.recent[:0], 0
	t.tree = tree{now: now, pieces: t.tree.pieces}
}

func (t *timeline) decode(r *reader) {
	header := r.byte()
	t.recent = readMarks(t.recent, r.take(int(header&^hasTree)*markSize), markSize, t.tree.now)
	for _, m := range t.recent {
		t.total += m.units
	}
	if header&hasTree != 0 {
		t.tree.decode(r)
		t.total += t.tree.units
	}
}

func (t *timeline) appendTo(dst []byte) []byte {
	header := len(dst)
	dst = appendMarks(append(dst, byte(len(t.recent))), t.recent, markSize)
	if !t.tree.empty() {
		dst[header] |= hasTree
		dst = t.tree.appendTo(dst)
	}
	return dst
}

// A mark is stored as at and units, and above the leaves of a tree its node.
const (
	markSize     = 16
	nodeMarkSize = 24
)

func appendMarks(dst []byte, marks []mark, size int) []byte {
	start := len(dst)
	dst = slices.Grow(dst, len(marks)*size)[:start+len(marks)*size]
	for i, m := range marks {
		stored := dst[start+i*size:][:size]
		binary.LittleEndian.PutUint64(stored[8:], uint64(m.units))
		binary.LittleEndian.PutUint64(stored, uint64(m.at))
		if size == nodeMarkSize {
			binary.LittleEndian.PutUint64(stored[markSize:], uint64(m.node))
		}
	}
	return dst
}

// readMarks appends the stored marks that are later than now.
func readMarks(marks []mark, stored []byte, size int, now int64) []mark {
	for ; len(stored) >= size && len(stored) >= markSize; stored = stored[size:] {
		m := mark{at: int64(binary.LittleEndian.Uint64(stored)), units: int64(binary.LittleEndian.Uint64(stored[8:]))}
		if size == nodeMarkSize {
			m.node = int64(binary.LittleEndian.Uint64(stored[markSize:]))
		}
		if m.at > now {
			marks = append(marks, m)
		}
	}
	return marks
}

// stored returns no less than the sum that any part of the timeline holds, expired units included.
func (t *timeline) stored() int64 { return t.total + t.tree.root.units }

// last returns the latest moment, or 0.
func (t *timeline) last() int64 {
	if n := len(t.recent); n > 0 {
		return t.recent[n-1].at
	}
	return t.tree.root.at
}

func (t *timeline) add(m mark) {
	t.total += m.units
	if m.at <= t.tree.root.at {
		t.tree.add([]mark{m})
		return
	}
	if t.recent = addMark(t.recent, m); len(t.recent) > maxRecent {
		t.tree.add(t.recent)
		t.recent = t.recent[:0]
	}
}

// addMark puts m in its place, which is nearly always the last.
func addMark(marks []mark, m mark) []mark {
	i := len(marks)
	for i > 0 && marks[i-1].at > m.at {
		i--
	}
	switch {
	case i > 0 && marks[i-1].at == m.at:
		marks[i-1].units += m.units
		return marks
	case i == len(marks):
		return append(marks, m)
	default:
		return slices.Insert(marks, i, m)
	}
}

// take removes up to n units that are forgotten at from or later, oldest first, and returns how many.
func (t *timeline) take(from, n int64) int64 {
	left := n
	if from <= t.tree.root.at {
		t.tree.take(from, &left)
	}
	t.recent = takeMarks(t.recent, from, &left)
	t.total -= n - left
	return n - left
}

func takeMarks(marks []mark, from int64, left *int64) []mark {
	kept := marks[:0]
	for _, m := range marks {
		if m.at >= from {
			taken := min(*left, m.units)
			m.units, *left = m.units-taken, *left-taken
		}
		if m.units > 0 {
			kept = append(kept, m)
		}
	}
	return kept
}

// takeNewest removes up to n units from the end.
func (t *timeline) takeNewest(n int64) {
	if n = min(n, t.total); n > 0 {
		edge := t.freedAt(t.total - n + 1)
		t.take(edge, n-t.take(edge+1, n))
	}
}

// freedAt returns the moment by which n units will have been forgotten. n is from 1 to the total.
func (t *timeline) freedAt(n int64) int64 {
	// Counting from the end needs no knowledge of how much has expired.
	m, after := findFromEnd(t.recent, t.total-n)
	if m == nil {
		return t.tree.findFromEnd(after)
	}
	return m.at
}

// findFromEnd returns the mark of the unit that has after units behind it, if
// that is among marks, and how many of those are still to be passed.
func findFromEnd(marks []mark, after int64) (*mark, int64) {
	for i := len(marks) - 1; i >= 0; i-- {
		if after < marks[i].units {
			return &marks[i], after
		}
		after -= marks[i].units
	}
	return nil, after
}
