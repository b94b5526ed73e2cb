package engine

import "slices"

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

// nodeBuffer has room for a full node and for what one call adds before it is split.
type nodeBuffer [fanout + maxRecent + 1]mark

func (t *tree) empty() bool { return t.root.node == 0 }

func (t *tree) decode(r *reader) {
	root, units, first, height := mark{r.int64(), r.int64(), r.int64()}, r.int64(), r.int64(), int(r.byte())
	if root.at > t.now {
		t.root, t.units, t.first, t.height = root, units, first, height
		if first <= t.now {
			t.recount()
		}
	}
}

func (t *tree) appendTo(dst []byte) []byte {
	dst = appendMarks(dst, []mark{t.root}, nodeMarkSize)
	return append(appendInt64(appendInt64(dst, t.units), t.first), byte(t.height))
}

// read returns the marks of a node that have not expired.
func (t *tree) read(buffer *nodeBuffer, node int64, height int) []mark {
	value, _ := t.pieces.get(t.pieces.nodeName(node))
	return readMarks(buffer[:0], value, markSizeAt(height), t.now)
}

func markSizeAt(height int) int {
	if height == 0 {
		return markSize
	}
	return nodeMarkSize
}

// write stores marks as a node, and returns the mark that stands for it: the zero mark for no marks.
func (t *tree) write(node int64, height int, marks []mark) mark {
	name := t.pieces.nodeName(node)
	if len(marks) == 0 {
		t.pieces.remove(name)
		return mark{}
	}
	summary := mark{at: marks[len(marks)-1].at, node: node}
	for _, m := range marks {
		summary.units += m.units
	}
	t.pieces.put(name, t.pieces.keep(appendMarks(t.pieces.draft(), marks, markSizeAt(height))), summary.at)
	return summary
}

// recount finds the units that have not expired.
func (t *tree) recount() {
	var buffer nodeBuffer
	var units int64
	oldest := t.root
	for height := t.height; height >= 0; height-- {
		marks := t.read(&buffer, oldest.node, height)
		oldest = marks[0]
		for _, m := range marks[1:] {
			units += m.units
		}
	}
	t.units, t.first = units+oldest.units, oldest.at
}

// findFromEnd returns the moment of the live unit that has after units behind it.
func (t *tree) findFromEnd(after int64) int64 {
	var buffer nodeBuffer
	found := t.root
	for height := t.height; height >= 0; height-- {
		var m *mark
		m, after = findFromEnd(t.read(&buffer, found.node, height), after)
		found = *m
	}
	return found.at
}

// add inserts one mark anywhere, or several that are later than all others.
func (t *tree) add(marks []mark) {
	for _, m := range marks {
		t.units += m.units
	}
	if t.empty() {
		t.root, t.first, t.height = t.write(t.pieces.newID(t.now), 0, marks), marks[0].at, 0
		return
	}
	t.first = min(t.first, marks[0].at)
	left, right := t.addBelow(t.root.node, t.height, marks)
	if t.root = left; right.node != 0 {
		t.height++
		t.root = t.write(t.pieces.newID(t.now), t.height, []mark{left, right})
	}
}

// addBelow returns the node's new mark and, if it had to be split, that of its new sibling.
func (t *tree) addBelow(node int64, height int, added []mark) (left, right mark) {
	var buffer nodeBuffer
	marks := t.read(&buffer, node, height)
	appended := added[0].at > marks[len(marks)-1].at
	if height == 0 {
		for _, m := range added {
			marks = addMark(marks, m)
		}
	} else {
		i := len(marks) - 1
		for i > 0 && marks[i-1].at >= added[0].at {
			i--
		}
		if marks[i], right = t.addBelow(marks[i].node, height-1, added); right.node != 0 {
			marks = slices.Insert(marks, i+1, right)
		}
	}
	if len(marks) <= fanout {
		return t.write(node, height, marks), mark{}
	}
	split := len(marks) / 2
	if appended {
		split = fanout // a log only ever grows at its end: leave full nodes behind
	}
	return t.write(node, height, marks[:split]), t.write(t.pieces.newID(t.now), height, marks[split:])
}

// take removes units as timeline.take does, and counts them off left.
func (t *tree) take(from int64, left *int64) {
	if wanted := *left; !t.empty() {
		t.root = t.takeBelow(t.root.node, t.height, from, left)
		t.units -= wanted - *left
	}
}

func (t *tree) takeBelow(node int64, height int, from int64, left *int64) mark {
	var buffer nodeBuffer
	marks := t.read(&buffer, node, height)
	if height == 0 {
		return t.write(node, 0, takeMarks(marks, from, left))
	}
	kept := marks[:0]
	for _, m := range marks {
		if m.at >= from && *left > 0 {
			m = t.takeBelow(m.node, height-1, from, left)
		}
		if m.node != 0 {
			kept = append(kept, m)
		}
	}
	return t.write(node, height, kept)
}
