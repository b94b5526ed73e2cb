package table

import (
	"math"
	"time"
)

// A sweep reads every record, however few have expired. So a large table rests
// after one, for long enough that sweeping all tables takes a few hundredths of a core.
const (
	restPerRecord = int64(250 * time.Microsecond)
	maxRest       = int64(10 * time.Second)
	// minRestingRecords is a table that is worth a rest.
	minRestingRecords = 2000
)

// Sweep drops the records that have expired by now, unless spare says otherwise,
// and gives memory back once enough of the arena is waste. Unless it is urgent,
// it may leave expired records to a sweep up to maxRest later.
func (t *Table) Sweep(now int64, urgent bool, spare func(*Record) bool) {
	defer func() { t.inserted = 0 }()
	if (t.soonest > now || t.restUntil > now && !urgent) && !t.wasteful() {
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
	if t.restUntil = 0; t.records >= minRestingRecords {
		t.restUntil = now + min(int64(t.records)*restPerRecord, maxRest)
	}
	if t.records == 0 {
		t.Clear()
	} else if t.wasteful() {
		t.rebuild(mapMemory(t.arenaSize(0)))
	}
}

// wasteful reports whether a new arena is worth its page faults: an eighth of
// this one is waste, beyond what new records will use within some 64 sweeps.
func (t *Table) wasteful() bool {
	resident := max(len(t.arena), t.touched)
	return resident-t.liveBytes > firstOffset+min(resident/8+64*t.inserted, resident/2)
}
