package table

// HasExpired reports whether a record may have expired by now. It is exact just after
// a sweep that has read the table, and may otherwise be true when none has.
func (t *Table) HasExpired(now int64) bool { return t.records > 0 && t.soonest <= now }
