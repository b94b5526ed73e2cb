package table

import (
	"math"
	"time"
)

// A sweep reads every record, however few have expired. So after one a table sits
// out another for each recordsPerRest, which keeps sweeping to a few hundredths of a core.
// That is counted in sweeps and not in time, which stands still on an idle replica.
const recordsPerRest, maxRest = 2000, 19

// Sweep drops the records that have expired by now, unless spare says otherwise,
// and gives memory back once enough of the arena is waste. Unless it is urgent,
// it may leave expired records to one of the next maxRest sweeps.
func (t *Table) Sweep(now int64, urgent bool, spare func(*Record) bool) {
	defer func() { t.inserted = 0 }()
	resting := t.rest > 0 && !urgent
	t.rest = max(0, t.rest-1)
	if (t.soonest > now || resting) && !t.wasteful() {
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
	t.rest = min(t.records/recordsPerRest, maxRest)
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
