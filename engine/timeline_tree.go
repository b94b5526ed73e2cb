package engine

import "encoding/binary"

// tree holds the older marks of a timeline: a B+ tree that sums its units,
// whose nodes are records like any other. Replication, rollback and snapshots
// therefore need to know nothing about it.
//
// Nothing is ever done about expiry. A node's record expires with its latest
// mark and is swept; a reader skips marks that are past; a writer drops them
// from the nodes that it writes. So only a node's first mark can have expired
// units below it. Nodes are split and never merged.
type tree struct {
	// root is the zero mark if the tree is empty.
	root   mark
	height int
	// units is the sum of the live marks, which holds at least until first.
	units, first int64
	now          int64
	pieces       *staging
}

const fanout = 32

func (t *tree) empty() bool { return t.root.node == 0 }

// storedTree is what a key keeps of its tree: root, units and first as i64, and height.
type storedTree [5*8 + 1]byte

func (s *storedTree) field(i int) int64 { return int64(binary.LittleEndian.Uint64(s[8*i:])) }
func (s *storedTree) root() mark        { return mark{s.field(0), s.field(1), s.field(2)} }
func (s *storedTree) units() int64      { return s.field(3) }
func (s *storedTree) first() int64      { return s.field(4) }

func (t *tree) decode(r *reader) {
	stored := r.take(len(storedTree{}))
	if stored == nil {
		return
	}
	if s := (*storedTree)(stored); s.root().at > t.now {
		t.root, t.units, t.first, t.height = s.root(), s.units(), s.first(), int(s[len(s)-1])
		if t.first <= t.now {
			t.recount()
		}
	}
}

func (t *tree) appendTo(dst []byte) []byte {
	dst = appendInt64(appendInt64(appendInt64(dst, t.root.at), t.root.units), t.root.node)
	return append(appendInt64(appendInt64(dst, t.units), t.first), byte(t.height))
}

// read returns the marks of a node that have not expired. They are the call's own, to change.
func (t *tree) read(node int64, height int) marks {
	value, _ := t.pieces.get(t.pieces.nodeName(node))
	if height == 0 {
		return liveMarks(value, markSize, t.now)
	}
	return liveMarks(value, nodeMarkSize, t.now)
}

// withRoom returns a copy of m that lasts for the call, and has room for what one call adds.
func (t *tree) withRoom(m marks) marks {
	var room [2 * nodeMarkSize]byte
	m.data = t.pieces.keep(append(append(t.pieces.draft(), m.data...), room[:]...))[:len(m.data)]
	return m
}

// write stores marks as a node, and returns the mark that stands for it: the zero mark for no marks.
func (t *tree) write(node int64, m marks) mark {
	name := t.pieces.nodeName(node)
	if m.empty() {
		t.pieces.remove(name)
		return mark{}
	}
	t.pieces.put(name, m.data, m.lastAt())
	return mark{m.lastAt(), m.sum(), node}
}

// recount finds the units that have not expired.
func (t *tree) recount() {
	var units int64
	oldest := t.root
	for height := t.height; height >= 0; height-- {
		m := t.read(oldest.node, height)
		oldest = m.get(0)
		units += m.sum() - oldest.units
	}
	t.units, t.first = units+oldest.units, oldest.at
}

// findFromEnd returns the moment of the live unit that has after units behind it.
func (t *tree) findFromEnd(after int64) int64 {
	found := t.root
	for height := t.height; height >= 0; height-- {
		found, after = t.read(found.node, height).findFromEnd(after)
	}
	return found.at
}

// add inserts one mark anywhere, or several that are later than all others.
func (t *tree) add(added marks) {
	first := added.get(0).at
	if t.units += added.sum(); t.empty() {
		t.root, t.first, t.height = t.write(t.pieces.newID(t.now), t.withRoom(added)), first, 0
		return
	}
	t.first = min(t.first, first)
	left, right := t.addBelow(t.root, t.height, added)
	if t.root = left; right.node != 0 {
		both := t.withRoom(marks{size: nodeMarkSize})
		both.insert(0, right)
		both.insert(0, left)
		t.root, t.height = t.write(t.pieces.newID(t.now), both), t.height+1
	}
}

// addBelow returns the node's new mark and, if it had to be split, that of its new sibling.
func (t *tree) addBelow(parent mark, height int, added marks) (left, right mark) {
	if height == 0 && len(added.data) > markSize { // a leaf of their own saves reading and moving the last one
		return parent, t.write(t.pieces.newID(t.now), t.withRoom(added))
	}
	node := parent.node
	m := t.withRoom(t.read(node, height))
	place := m.search(added.get(0).at)
	appended := place == len(m.data)
	if height == 0 {
		m.add(added.get(0))
	} else {
		place = min(place, len(m.data)-m.size)
		left, right = t.addBelow(m.get(place), height-1, added)
		if place = m.set(place, left); right.node != 0 {
			m.insert(place, right)
		}
	}
	split := fanout * m.size // a log only ever grows at its end: leave full nodes behind
	if len(m.data) <= split {
		return t.write(node, m), mark{}
	}
	if !appended {
		split = len(m.data) / m.size / 2 * m.size
	}
	return t.write(node, marks{m.data[:split:split], m.size}), t.write(t.pieces.newID(t.now), marks{m.data[split:], m.size})
}

// take removes units as timeline.take does, and counts them off left.
func (t *tree) take(from int64, left *int64) {
	if wanted := *left; !t.empty() {
		t.root = t.takeBelow(t.root.node, t.height, from, left)
		t.units -= wanted - *left
	}
}

func (t *tree) takeBelow(node int64, height int, from int64, left *int64) mark {
	m := t.read(node, height)
	if height == 0 {
		m.take(from, left)
		return t.write(node, m)
	}
	for place := m.search(from); place < len(m.data) && *left > 0; {
		place = m.set(place, t.takeBelow(m.get(place).node, height-1, from, left))
	}
	return t.write(node, m)
}
