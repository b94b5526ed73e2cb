package engine

// timeline is a set of marks in order of time: the memory of a sliding log,
// and the expiries of a key's leases.
//
// The newest few are stored with the key, which for most keys is all of them.
// The rest go into a tree, a handful at a time. So a call reads and writes a
// bounded number of bytes however long the timeline is.
type timeline struct {
	// recent are later than anything in the tree, and none has expired.
	recent marks
	tree   tree
	// total is the units that have not expired.
	total int64
	// notes is what the algorithm keeps beside the marks. It may lie in the table, so it is replaced, never changed.
	notes []byte
}

const (
	// maxRecent covers the marks of a sliding window with the default slices.
	maxRecent = 12

	// A stored timeline starts with a byte: the count of its recent marks, and what follows them.
	countBits         = 0x0f
	hasTree, hasNotes = 0x80, 0x40
	// allSingle says that each recent mark is one unit, and so is stored as its moment alone.
	allSingle = 0x20
)

func (t *timeline) reset(now int64) {
	t.recent.data, t.recent.size, t.total, t.notes = t.recent.data[:0], markSize, 0, nil
	t.tree.root = mark{}
	t.tree.units, t.tree.now = 0, now
}

func (t *timeline) decode(r *reader) {
	header := r.byte()
	count, size := int(header&countBits), markSize
	if header&allSingle != 0 {
		size = momentSize
	}
	t.total = t.recent.unpack(r.take(count*size), size, t.tree.now)
	if header&hasTree != 0 {
		t.tree.decode(r)
		t.total += t.tree.units
	}
	if header&hasNotes != 0 {
		t.notes = r.bytes()
	}
}

// appendTo is told whether the timeline is a log of single grants. Any other keeps its size while its units change.
func (t *timeline) appendTo(dst []byte, ofGrants bool) []byte {
	header, count := len(dst), len(t.recent.data)/markSize
	if ofGrants && t.total-t.tree.units == int64(count) {
		dst = t.recent.appendMoments(append(dst, byte(count)|allSingle))
	} else {
		dst = append(append(dst, byte(count)), t.recent.data...)
	}
	if !t.tree.empty() {
		dst[header] |= hasTree
		dst = t.tree.appendTo(dst)
	}
	if len(t.notes) > 0 {
		dst[header] |= hasNotes
		dst = appendBytes(dst, t.notes)
	}
	return dst
}

// stored returns no less than the sum that any part of the timeline holds, expired units included.
func (t *timeline) stored() int64 { return t.total + t.tree.root.units }

// last returns the latest moment, or 0.
func (t *timeline) last() int64 {
	if !t.recent.empty() {
		return t.recent.lastAt()
	}
	return t.tree.root.at
}

func (t *timeline) add(m mark) {
	t.total += m.units
	// One that belongs in the tree goes there at once, and is the first of the list until then.
	if t.recent.add(m); m.at <= t.tree.root.at {
		t.tree.add(marks{t.recent.data[:markSize], markSize})
		t.recent.set(0, mark{})
	} else if len(t.recent.data) > maxRecent*markSize {
		t.tree.add(t.recent)
		t.recent.data = t.recent.data[:0]
	}
}

// take removes up to n units that are forgotten at from or later, oldest first, and returns how many.
func (t *timeline) take(from, n int64) int64 {
	left := n
	if from <= t.tree.root.at {
		t.tree.take(from, &left)
	}
	t.recent.take(from, &left)
	t.total -= n - left
	return n - left
}

// postpone moves the latest mark on to a later moment, if it is the one given.
func (t *timeline) postpone(m mark, to int64) bool {
	last := len(t.recent.data) - markSize
	if last < 0 || to < m.at || t.recent.field(last) != m.at || t.recent.field(last+momentSize) != m.units {
		return false
	}
	t.recent.set(last, mark{at: to, units: m.units})
	return true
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
	m, after := t.recent.findFromEnd(t.total - n)
	if m.units == 0 {
		return t.tree.findFromEnd(after)
	}
	return m.at
}
