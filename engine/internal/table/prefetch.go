package table

import (
	"sync/atomic"
	"unsafe"
)

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A caller hides them behind other work by prefetching the
// SlotSpan, later the RecordSpan, and later still calling Find.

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

// RecordSpan returns where the record that hash most likely names is, or else where a new one would go.
func (t *Table) RecordSpan(hash uint64) Span {
	offset := uint32(len(t.arena))
	if len(t.slots) != 0 {
		tag := t.tag(hash)
		for i := t.home(hash); t.slots[i] != emptySlot; i = t.next(i) {
			if t.slots[i]^tag <= t.offsetMask {
				offset = t.slots[i] ^ tag
				break
			}
		}
	}
	first := uintptr(unsafe.Pointer(unsafe.SliceData(t.arena))) + uintptr(offset)
	return Span{first, first + t.reach}
}
