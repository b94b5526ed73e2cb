package table

// HasExpired reports whether a record may have expired by now. After a sweep that has read the table it is exact.
func (t *Table) HasExpired(now int64) bool { return t.records > 0 && t.soonest <= now }
