package table

import "unsafe"

// With a million keys, a lookup is two cache misses in a row: the slot, then
// the record. A batch overlaps them by calling PrefetchSlot for all of its
// keys, then PrefetchRecord for all, and only then Find.

// PrefetchSlot starts loading the slot where the search for hash begins.
func (t *Table) PrefetchSlot(hash uint64) {
	if len(t.slots) != 0 {
		prefetch(unsafe.Pointer(&t.slots[t.home(hash)]), 32)
	}
}

// PrefetchRecord starts loading the record that hash most likely names, or
// else the place where a new one would go.
func (t *Table) PrefetchRecord(hash uint64) {
	if len(t.slots) == 0 {
		return
	}
	target := len(t.arena) - 1
	tag := t.tag(hash)
	for i := t.home(hash); t.slots[i] != emptySlot; i = t.next(i) {
		if offset := t.slots[i] ^ tag; offset <= t.offsetMask {
			target = int(offset)
			break
		}
	}
	prefetch(unsafe.Pointer(&t.arena[target]), 63)
}
