package table

import "unsafe"

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A batch overlaps them by prefetching the SlotAddress of all its
// keys, then the RecordAddress of all, and only then calling Find.

// SlotAddress returns where the search for hash begins.
func (t *Table) SlotAddress(hash uint64) uintptr {
	return uintptr(unsafe.Pointer(unsafe.SliceData(t.slots))) + 4*uintptr(t.home(hash))
}

// RecordAddress returns where the record that hash most likely names is, or else where a new one would go.
func (t *Table) RecordAddress(hash uint64) uintptr {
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
	return uintptr(unsafe.Pointer(unsafe.SliceData(t.arena))) + uintptr(offset)
}
