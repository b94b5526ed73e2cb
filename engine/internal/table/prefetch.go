package table

import (
	"sync/atomic"
	"unsafe"

	"throttled/engine/internal/prefetch"
)

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A caller hides them behind other work by prefetching the
// SlotSpan, later the record, and later still calling Find.

// Hint is where a table's index was when it was last seen. Unlike the table it
// may be read without a lock: a prefetch of the wrong place does no harm.
type Hint struct {
	address atomic.Uintptr
	slots   atomic.Uint64
}

// SlotSpan returns the slots that the search for hash probably reads.
func (h *Hint) SlotSpan(hash uint64) prefetch.Span {
	first := h.address.Load() + 4*uintptr(homeAmong(h.slots.Load(), hash))
	return prefetch.Span{First: first, Last: first + 16}
}

// Large reports whether the table is worth prefetching from. An engine has hundreds
// of tables, and they all fit in the processor's cache only while each is small.
func (h *Hint) Large() bool { return h.slots.Load() > 128 }

func (h *Hint) update(slots []uint32) {
	h.address.Store(uintptr(unsafe.Pointer(unsafe.SliceData(slots))))
	h.slots.Store(uint64(len(slots)))
}

// maxPrefetchSize bounds how much of a record is prefetched.
const maxPrefetchSize = 256

// A record that outgrows its place moves to the end of the arena, and others are then likely
// to do the same. So the next growthMemory lookups that find a record prefetch that end too.
const growthMemory = 8

// AppendRecordSpans appends the memory to prefetch for a hash: the first record whose tag
// matches, and the end of the arena if a record is likely to be written there.
func (t *Table) AppendRecordSpans(spans []prefetch.Span, hash uint64) []prefetch.Span {
	arena := uintptr(unsafe.Pointer(unsafe.SliceData(t.arena)))
	if len(t.slots) != 0 {
		tag := t.tag(hash)
		for i := t.home(hash); t.slots[i] != emptySlot; i = t.next(i) {
			if t.slots[i]^tag <= t.offsetMask {
				first := arena + uintptr(t.slots[i]^tag)
				spans = append(spans, prefetch.Span{First: first, Last: first + t.prefetchSize})
				if t.growing == 0 {
					return spans
				}
				t.growing--
				break
			}
		}
	}
	end := arena + uintptr(len(t.arena))
	return append(spans, prefetch.Span{First: end, Last: end + t.prefetchSize})
}
