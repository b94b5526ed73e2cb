package table

import (
	"sync/atomic"
	"unsafe"
)

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A caller hides them behind other work by prefetching the
// SlotSpan, later the record, and later still calling Find.

// Span is the addresses of the first and the last of some bytes.
type Span struct{ First, Last uintptr }

// Hint is where a table's index was when it was last seen. Unlike the table it
// may be read without a lock: a prefetch of the wrong place does no harm.
type Hint struct {
	address atomic.Uintptr
	slots   atomic.Uint64
}

// SlotSpan returns the slots that the search for hash probably reads.
func (h *Hint) SlotSpan(hash uint64) Span {
	first := h.address.Load() + 4*uintptr(homeAmong(h.slots.Load(), hash))
	return Span{first, first + 16}
}

// Large reports whether the table has outgrown what a cache keeps of each of an engine's many.
func (h *Hint) Large() bool { return h.slots.Load() > 128 }

func (h *Hint) update(slots []uint32) {
	h.address.Store(uintptr(unsafe.Pointer(unsafe.SliceData(slots))))
	h.slots.Store(uint64(len(slots)))
}

// maxReach bounds how much of a record is prefetched.
const maxReach = 256

// growthMemory is for how many lookups a record that outgrew its place is taken as a sign that others will.
const growthMemory = 8

// AppendRecordSpans appends where the record that hash most likely names is, and where it may have to go.
func (t *Table) AppendRecordSpans(spans []Span, hash uint64) []Span {
	arena := uintptr(unsafe.Pointer(unsafe.SliceData(t.arena)))
	if len(t.slots) != 0 {
		tag := t.tag(hash)
		for i := t.home(hash); t.slots[i] != emptySlot; i = t.next(i) {
			if t.slots[i]^tag <= t.offsetMask {
				first := arena + uintptr(t.slots[i]^tag)
				if spans = append(spans, Span{first, first + t.reach}); t.growing == 0 {
					return spans
				}
				t.growing--
				break
			}
		}
	}
	end := arena + uintptr(len(t.arena))
	return append(spans, Span{end, end + t.reach})
}
