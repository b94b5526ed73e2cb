package table

import (
	"math"
	"time"
)

// All yields every record, expired or not. The table must not change meanwhile.
func (t *Table) All(yield func(*Record) bool) {
	for offset := firstOffset; offset < len(t.arena); {
		r := recordAt(t.arena, offset)
		offset += r.size()
		if r.Expires() != 0 && !yield(r) {
			return
		}
	}
}

// ScanEnd is the position after a table's last record.
const ScanEnd = 1 << 32

// Scan visits about count records from a position, and returns the next one.
// Positions are in hash order, which no rebuild changes, so a record that is
// present throughout a scan from 0 to ScanEnd is visited exactly once.
func (t *Table) Scan(from uint64, count int, visit func(*Record)) (next uint64) {
	if t.records == 0 {
		return ScanEnd
	}
	next = min(from+max(1, uint64(count)*ScanEnd/uint64(t.records)), ScanEnd)
	slot := t.home(from)
	homes := t.home(next-1) - slot + 1
	// A record lies between its home and the next empty slot.
	for seen := 0; seen < len(t.slots) && (seen < homes || t.slots[slot] != emptySlot); seen++ {
		if t.slots[slot] > vacatedSlot {
			r := recordAt(t.arena, int(t.slots[slot]&t.offsetMask))
			if position := uint64(uint32(t.group.Hash(r.Name()))); from <= position && position < next {
				visit(r)
			}
		}
		slot = t.next(slot)
	}
	return next
}

// Sweep drops the records that have expired by now, unless spare says
// otherwise, and gives memory back once an eighth of the arena is waste.
func (t *Table) Sweep(now int64, spare func(*Record) bool) {
	defer func() { t.sweptBytes = t.liveBytes }()
	if t.soonest > now && !t.wasteful() {
		return
	}
	defer t.group.notePause(time.Now())
	t.soonest = math.MaxInt64
	for r := range t.All {
		switch {
		case r.Expires() > now || spare(r):
			t.soonest = min(t.soonest, r.Expires())
		case t.wasteful():
			t.forget(r) // the rebuild below makes a new index
		default:
			t.remove(r, int(t.Find(r.Name(), t.group.Hash(r.Name())).slot))
		}
	}
	if t.records == 0 {
		t.Clear()
	} else if t.wasteful() {
		t.rebuild(mapMemory(t.arenaSize(0)))
	}
}

// wasteful reports whether a new arena is worth its page faults. A table that
// has grown since the last sweep is about to use some of its waste.
func (t *Table) wasteful() bool {
	resident := max(len(t.arena), t.touched)
	allowed := resident / 8
	if t.liveBytes > t.sweptBytes+t.sweptBytes/32 {
		allowed = resident / 2
	}
	return resident-t.liveBytes > firstOffset+allowed
}
