package store

import (
	"time"

	"throttled/engine/internal/table"
)

// This file works out which change must be committed before a call may be answered.
//
// A leader's successor serves nothing before the committed horizon. So a write whose record
// expires by then, both before and after it, may be lost without anyone being able to tell. Such a write
// is short-lived, and any other is lasting. The unit is a call or a transaction:
//
//   - If any of its writes is lasting, it depends on the change that has them.
//   - Otherwise it depends only on what it has read.
//   - Whoever reads one of its writes inherits its dependency. So no answer rests on
//     the write of a call that may yet be told that it failed.
//
// The heir gets the writer's dependency, and not the change that has the write. Otherwise
// one call that had to wait would make all later calls on a busy key wait, each for the one before.

// ShortLife is the longest that the record of a short-lived write may last. It is a tenth
// over a second so that it covers a sliding window of one second, which forgets in slices.
const ShortLife = int64(1100 * time.Millisecond)

// Receipt says what the answers of a batch rest on.
type Receipt struct {
	// Change must be committed before all the answers are true. It is 0 if there is none.
	Change uint64
	// WroteIn is the change that has all of the batch's writes, or 0 if there are none.
	// It is earlier than Change if a listing ran on after its change was cut.
	WroteIn uint64
	// VisibleFrom is the earliest change whose commit lets other calls be answered from
	// the writes of a call that is still waiting. It is 0 if no such call has written.
	VisibleFrom uint64
	// Shared is the latest change to something that every call reads, such as the rules. It is 0 if there is none.
	Shared uint64
	// Bytes is about how much the batch wrote.
	Bytes int
}

// dependency is what a transaction knows of the commits that its answers need.
type dependency struct {
	// committed is the latest committed change when the batch began. horizon is that change's, or 0 without a lease.
	committed uint64
	horizon   int64
	// proposedHorizon is no earlier than any horizon that can be committed before the open change is.
	proposedHorizon int64
	receipt         Receipt

	// The rest is about the present unit. needs is the latest change that it depends on.
	needs uint64
	wrote bool
	// unmarked are the records that it has written and that a reader could take for short-lived ones.
	unmarked []Ref
}

func (d *dependency) begin(j *Journal, leased bool) {
	d.receipt, d.needs, d.wrote, d.horizon = Receipt{}, 0, false, 0
	if j == nil {
		return
	}
	final := j.final.Load()
	d.committed, d.proposedHorizon = final.number, j.proposedHorizon.Load()
	if leased {
		d.horizon = final.horizon
	}
}

// noteRead makes the unit depend on whoever last wrote a record, which is nil if it is absent.
func (d *dependency) noteRead(last *lastWrites, record *table.Record) {
	change := last.inherited
	if d.horizon == 0 || record != nil && record.Expires() > d.horizon {
		change = last.written >> offsetBits
	}
	d.needs = max(d.needs, change)
}

// noteWrite weighs a write that is about to replace old, which is nil if the record is absent.
func (tx *Tx) noteWrite(r Ref, old *table.Record, expires int64) {
	bound := min(tx.Now+ShortLife, tx.horizon)
	if expires > bound || old != nil && old.Expires() > bound {
		tx.needs = tx.journal.open
	}
	// A record that outlasts every horizon shows by itself that it is lasting. Leaving it
	// unmarked is why the traffic on long limits makes no call on a short one wait.
	if expires <= tx.proposedHorizon {
		tx.unmarked = append(tx.unmarked, r)
	}
	tx.wrote = true
}

// DependOnEverything is for an answer that rests on records that were not looked up by name.
func (tx *Tx) DependOnEverything() {
	if tx.journal != nil {
		tx.needs = tx.journal.Open()
		tx.receipt.Change = tx.needs
	}
}

// Conclude ends a unit, while its keys are still locked, and reports whether its answers have to wait for a commit.
// If lasting is set, its writes count as lasting however soon they expire. The transaction must have a journal.
func (tx *Tx) Conclude(lasting bool) (waits bool) {
	tx.receipt.Shared = tx.journal.sharedChange
	needs := max(tx.needs, tx.receipt.Shared)
	if tx.wrote && lasting {
		needs = tx.journal.open
	}
	tx.receipt.Change, waits = max(tx.receipt.Change, needs), needs > tx.committed
	if waits && tx.wrote {
		if first := tx.receipt.VisibleFrom; first == 0 || needs < first {
			tx.receipt.VisibleFrom = needs
		}
		for _, r := range tx.unmarked {
			r.bequeath(needs)
		}
	}
	tx.needs, tx.wrote, tx.unmarked = 0, false, tx.unmarked[:0]
	if cap(tx.unmarked) > maxIdleItems {
		tx.unmarked = nil
	}
	return waits
}

// bequeath makes whoever reads the record depend on a change. If it is a key, its shard is locked.
func (r Ref) bequeath(change uint64) {
	if r.shard.index >= firstAuxiliary {
		r.shard.Lock()
		defer r.shard.Unlock()
	}
	last := r.shard.lastWritesFor(r.hash)
	last.inherited = max(last.inherited, change)
}

// Receipt returns what the answers so far rest on.
func (tx *Tx) Receipt() Receipt { return tx.receipt }
