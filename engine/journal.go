package engine

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"throttled/engine/internal/table"
)

// Journal records what calls change, so that it can be replicated or undone.
// Changes are numbered from 1. Calls go into the open change until it is Cut;
// it is then in doubt until it is committed or the journal is rolled back.
//
// Calls write straight into the table, and the journal keeps each record's
// earlier image. A committed base under an overlay would cost the leader a
// second table and a second write for every grant.
//
// Invariants:
//   - All writes of a batch are in one change, because Cut takes the gate.
//   - A record that is written many times in a change is mostly sent once.
//   - A Receipt names a change no earlier than any that its batch has read.
type Journal struct {
	engine *Engine

	// These are written under the gate.
	open   uint64
	sealed bool
	// sharedChange is the latest to the rules or to all keys, which every call reads.
	sharedChange uint64
	// redo and undo are the parts of the open change that are no longer in the shards.
	redo []byte
	undo []undoStep

	// openNow is open, for those outside the gate.
	openNow atomic.Uint64
	dirty   [(Shards + 63) / 64]atomic.Uint64

	mutex   sync.Mutex
	inDoubt []cutChange
}

// Receipt says what the answers of a batch rest on.
type Receipt struct {
	// Change must be committed before the answers are true; 0 if there is none.
	Change uint64
	// WroteIn is the change that has all of the batch's writes; 0 if there are none.
	// It is earlier than Change if a listing ran on past a Cut.
	WroteIn uint64
	// Bytes is about how much the batch wrote.
	Bytes int
}

type cutChange struct {
	number uint64
	undo   []undoStep
}

// undoStep is either earlier images of records, or the means to undo something else.
type undoStep struct {
	images          *[]byte
	revert, release func()
}

var imageBuffers = sync.Pool{New: func() any { return new([]byte) }}

// shardJournal is a shard's part of the open change.
type shardJournal struct {
	redo, undo []byte
	// recent has, for some bits of a hash, the latest change to write such a
	// record and where in redo it went. Records that share an entry only make
	// a reader wait, or a write be sent, when it need not.
	recent [16]uint64
	// compacted is the size of redo when it last had no record twice.
	compacted int
}

const (
	offsetBits = 24
	noOffset   = 1<<offsetBits - 1
	// compactFrom is a size that a shard's part of a change reaches only in a very large transaction.
	compactFrom = 128 << 10
	// maxIdleJournal bounds the buffers that a shard keeps between changes.
	maxIdleJournal = 32 << 10
)

func (s *shardJournal) recentFor(hash uint64) *uint64 { return &s.recent[hash%uint64(len(s.recent))] }

func (s *shardJournal) changeOf(hash uint64) uint64 { return *s.recentFor(hash) >> offsetBits }

// Lead starts a journal. Any earlier one must have been rolled back.
func (e *Engine) Lead() *Journal {
	e.gate.Lock()
	defer e.gate.Unlock()
	for i := range e.shards {
		e.shards[i].shardJournal = shardJournal{}
	}
	e.journal = &Journal{engine: e, open: 1}
	e.journal.openNow.Store(1)
	return e.journal
}

// Run is Engine.Run with the changes recorded. It reports false, and runs
// nothing, once the journal has been sealed or rolled back.
func (j *Journal) Run(b *Batch, now int64) (Receipt, bool) { return j.engine.run(b, now, j) }

// Seal turns further batches away. When it returns, no write is still to come.
func (j *Journal) Seal() {
	j.engine.gate.Lock()
	defer j.engine.gate.Unlock()
	j.sealed = true
}

// Open returns the number of the open change.
func (j *Journal) Open() uint64 { return j.openNow.Load() }

// Dirty reports whether the open change has any record in it.
func (j *Journal) Dirty() bool {
	for i := range j.dirty {
		if j.dirty[i].Load() != 0 {
			return true
		}
	}
	return false
}

func (j *Journal) record(at lookup, old *table.Record, name, value []byte, expires int64) {
	s := at.shard
	recent := s.recentFor(at.hash)
	rewritten := false
	if offset := *recent & noOffset; *recent>>offsetBits == j.open && offset != noOffset {
		earlier, _ := readPut(s.redo[offset:])
		if rewritten = string(earlier.name) == string(name); rewritten && len(earlier.value) == len(value) {
			appendPut(s.redo[:offset], s.index, name, value, expires)
			return
		}
	}
	switch {
	case rewritten:
	case old == nil:
		s.undo = appendPut(s.undo, s.index, name, nil, 0)
	default:
		s.undo = appendPut(s.undo, s.index, name, old.Value(), old.Expires())
	}
	if len(s.redo) == 0 {
		j.dirty[s.index/64].Or(1 << (uint(s.index) % 64))
	}
	if len(s.redo) > max(2*s.compacted, compactFrom) {
		s.compact()
	}
	*recent = j.open<<offsetBits | uint64(min(len(s.redo), noOffset))
	s.redo = appendPut(s.redo, s.index, name, value, expires)
}

// compact leaves the latest image of each record in redo, and the earliest in undo.
// So a change is never much larger than the records that it has written, however often it wrote them.
func (s *shardJournal) compact() {
	s.redo, s.undo = distinctPuts(s.redo, true), distinctPuts(s.undo, false)
	s.compacted = len(s.redo)
	for i := range s.recent {
		s.recent[i] |= noOffset
	}
}

// distinctPuts keeps one put for each name: the last, or else the first. It works in place.
func distinctPuts(puts []byte, last bool) []byte {
	seed, chosen := maphash.MakeSeed(), map[uint64]int{}
	var superseded []int
	for at := 0; at < len(puts); {
		p, size := readPut(puts[at:])
		hash := maphash.Bytes(seed, p.name)
		earlier, found := chosen[hash]
		other, _ := readPut(puts[earlier:])
		switch {
		case !found || string(other.name) != string(p.name):
			chosen[hash] = at
		case last:
			superseded, chosen[hash] = append(superseded, earlier), at
		default:
			superseded = append(superseded, at)
		}
		at += size
	}
	slices.Sort(superseded)
	kept := puts[:0]
	for at := 0; at < len(puts); {
		_, size := readPut(puts[at:])
		if len(superseded) > 0 && superseded[0] == at {
			superseded = superseded[1:]
		} else {
			kept = append(kept, puts[at:at+size]...)
		}
		at += size
	}
	return kept
}

// recordShared journals a change to the rules or to all keys. The gate is held alone.
func (r *run) recordShared(kind byte, text []byte, undo undoStep) {
	j := r.journal
	if j == nil {
		return
	}
	if kind == changeFlush { // the only one whose order among records matters
		j.redo = j.gather(j.redo)
		for i := range j.engine.shards {
			j.engine.shards[i].recent = [16]uint64{}
		}
	}
	j.redo = appendBytes(append(j.redo, kind), text)
	j.undo = append(j.undo, undo)
	j.sharedChange = j.open
	r.receipt = Receipt{j.open, j.open, r.receipt.Bytes + len(text)}
}

// dependOnEverything is for an answer that rests on records that were not looked up by name.
func (r *run) dependOnEverything() {
	if r.journal != nil {
		r.receipt.Change = r.journal.Open()
	}
}

func (j *Journal) dirtyShards(yield func(*shard) bool) {
	for i := range j.dirty {
		for word := j.dirty[i].Load(); word != 0; word &= word - 1 {
			if !yield(&j.engine.shards[64*i+bits.TrailingZeros64(word)]) {
				return
			}
		}
	}
}

// gather moves the shards' redo to the end of redo, and their undo to the journal's.
func (j *Journal) gather(redo []byte) []byte {
	size := 0
	for s := range j.dirtyShards {
		size += len(s.redo)
	}
	if size == 0 {
		return redo
	}
	redo = slices.Grow(redo, size)
	images := imageBuffers.Get().(*[]byte)
	for s := range j.dirtyShards {
		redo, *images = append(redo, s.redo...), append(*images, s.undo...)
		s.redo, s.undo, s.compacted = s.redo[:0], s.undo[:0], 0
		if cap(s.redo)+cap(s.undo) > maxIdleJournal {
			s.redo, s.undo = nil, nil
		}
	}
	for i := range j.dirty {
		j.dirty[i].Store(0)
	}
	j.undo = append(j.undo, undoStep{images: images})
	return redo
}

// Cut closes the open change, appends it to dst in the form that Apply reads,
// and returns its number: 0 if the journal has been rolled back.
func (j *Journal) Cut(dst []byte) (number uint64, data []byte) {
	j.engine.gate.Lock()
	defer j.engine.gate.Unlock()
	if j.engine.journal != j {
		return 0, nil
	}
	data = j.gather(append(dst, j.redo...))
	j.mutex.Lock()
	j.inDoubt = append(j.inDoubt, cutChange{j.open, j.undo})
	j.mutex.Unlock()
	j.redo, j.undo = nil, nil
	j.open++
	j.openNow.Store(j.open)
	return j.open - 1, data
}

// Commit makes the changes up to number final.
func (j *Journal) Commit(number uint64) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for len(j.inDoubt) > 0 && j.inDoubt[0].number <= number {
		for _, step := range j.inDoubt[0].undo {
			if step.images != nil {
				*step.images = (*step.images)[:0]
				imageBuffers.Put(step.images)
			} else if step.release != nil {
				go step.release()
			}
		}
		j.inDoubt = slices.Delete(j.inDoubt, 0, 1)
	}
}

// Rollback undoes every change that is not committed, and ends the journal.
func (j *Journal) Rollback() {
	e := j.engine
	e.gate.Lock()
	defer e.gate.Unlock()
	if e.journal != j {
		return
	}
	e.journal = nil
	j.gather(nil)
	j.mutex.Lock()
	defer j.mutex.Unlock()
	for _, change := range slices.Backward(append(j.inDoubt, cutChange{undo: j.undo})) {
		for _, step := range slices.Backward(change.undo) {
			if step.images != nil {
				e.restoreImages(*step.images)
			} else {
				step.revert()
			}
		}
	}
	j.inDoubt, j.redo, j.undo = nil, nil, nil
}

func (e *Engine) restoreImages(images []byte) {
	var puts []put
	for len(images) > 0 {
		p, size := readPut(images)
		puts, images = append(puts, p), images[size:]
	}
	slices.Reverse(puts)
	for chunk := range slices.Chunk(puts, prefetchDepth) {
		e.applyPuts(chunk)
	}
}
