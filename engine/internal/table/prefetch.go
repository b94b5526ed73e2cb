package table

import (
	"sync/atomic"
	"unsafe"
)

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A batch overlaps them by prefetching the SlotAddress of all its
// keys, then their records, and only then calling Find.

// Hint is where a table's index was when it was last seen. Unlike the table it
// may be read without a lock: a prefetch of the wrong place does no harm.
type Hint struct {
	address atomic.Uintptr
	slots   atomic.Uint64
}

// SlotAddress returns where the search for hash probably begins.
func (h *Hint) SlotAddress(hash uint64) uintptr {
	return h.address.Load() + 4*uintptr(homeAmong(h.slots.Load(), hash))
}

// Large reports whether the table has outgrown what a cache keeps of each of an engine's many.
func (h *Hint) Large() bool { return h.slots.Load() > 128 }

// Update brings the hint up to date with t.
func (h *Hint) Update(t *Table) {
	address := uintptr(unsafe.Pointer(unsafe.SliceData(t.slots)))
	if address != h.address.Load() || uint64(len(t.slots)) != h.slots.Load() {
		h.address.Store(address)
		h.slots.Store(uint64(len(t.slots)))
	}
}

// Reach is the distance between the two cache lines to prefetch at a record's address.
const Reach = 64

// AppendRecordAddress appends where the record that hash most likely names is,
// or else where a new one would go; and its further half, if records here are long.
func (t *Table) AppendRecordAddress(addresses []uintptr, hash uint64) []uintptr {
	offset := len(t.arena)
	if len(t.slots) != 0 {
		tag := t.tag(hash)
		for i := t.home(hash); t.slots[i] != emptySlot; i = t.next(i) {
			if t.slots[i]^tag <= t.offsetMask {
				offset = int(t.slots[i] ^ tag)
				break
			}
		}
	}
	address := uintptr(unsafe.Pointer(unsafe.SliceData(t.arena))) + uintptr(offset)
	if t.liveBytes > t.records*(Reach+Reach/2) {
		addresses = append(addresses, address+2*Reach)
	}
	return append(addresses, address)
}
