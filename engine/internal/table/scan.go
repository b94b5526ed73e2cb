package table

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
	// A record's slot lies between the slot where its search starts and the next empty one.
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
