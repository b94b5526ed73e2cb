package table

import (
	"fmt"
	"math/bits"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// A mapped page costs nothing until it is first written. It then costs a page fault,
// which takes longer than copying the page. So an arena is mapped with much room to
// grow, and is compacted in place instead of into new memory.

// arenaSize returns the size of a new arena for the present records and extra further bytes.
func (t *Table) arenaSize(extra int) int {
	return firstOffset + extra + max(256*t.minSlots, min(4*t.liveBytes, 2*MaxBytes-1<<20))
}

// compactAt returns the length at which the arena is compacted, because about a third of it is deleted records.
func (t *Table) compactAt(extra int) int { return extra + t.liveBytes + t.liveBytes/2 + 32*t.minSlots }

// makeRoom makes room for one more record of that size.
func (t *Table) makeRoom(size int) {
	defer t.group.notePause(time.Now())
	if t.compactAt(size) > cap(t.arena) && len(t.arena)+size > cap(t.arena) {
		t.rebuild(mapMemory(t.arenaSize(size)))
	} else {
		t.rebuild(t.arenaMemory)
	}
}

// rebuild packs the records into an arena, which may be the one that they are in, and indexes them anew.
func (t *Table) rebuild(arena mmap.MMap) {
	old := *t
	if slots := max(t.minSlots, 2*t.records); slots > len(t.slots) || slots < len(t.slots)*3/4 {
		unmap(t.slotMemory)
		t.slotMemory = mapMemory(4 * slots)
		t.slots = unsafe.Slice((*uint32)(unsafe.Pointer(&t.slotMemory[0])), slots)
		t.hint.update(t.slots)
	}
	clear(t.slots) // New memory is cleared too, because a page that is first read and then written faults twice.
	t.arenaMemory, t.arena = arena, arena[:firstOffset]
	t.offsetMask = 1<<bits.Len(uint(len(arena))) - 1
	t.usedSlots = 0
	t.version++
	inPlace := old.arenaMemory != nil && &arena[0] == &old.arenaMemory[0]
	for r := range old.All {
		offset := len(t.arena)
		t.index(t.group.Hash(r.Name()), offset)
		t.arena = t.arena[:offset+r.size()]
		if recordAt(t.arena, offset) != r {
			copy(t.arena[offset:], r.bytes())
		}
	}
	t.touched = max(old.touched, len(old.arena))
	if !inPlace {
		t.touched = 0
		unmap(old.arenaMemory)
	}
}

func mapMemory(size int) mmap.MMap {
	memory, err := mmap.MapRegion(nil, size, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		panic(fmt.Errorf("the system has no memory left for %d bytes of table: lower --max-memory: %w", size, err))
	}
	return memory
}

func unmap(memory mmap.MMap) {
	if memory != nil {
		_ = memory.Unmap() // fails only for memory that is not mapped
	}
}
