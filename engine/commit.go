package engine

import "throttled/engine/internal/table"

// commit makes the call's writes, or none if they need memory that is not there.
func (r *run) commit() *Error {
	if r.packKeys(); !r.hasRoom() {
		return errNoMemory
	}
	r.writeAll()
	return nil
}

// commitRegardless is commit for a call that frees things, which must always work.
func (r *run) commitRegardless() {
	r.packKeys()
	r.writeAll()
}

// roomy reports whether any one call is sure to fit.
func (r *run) roomy() bool {
	const largestCall = 8 << 20
	return r.engine.Memory()+largestCall < r.maxMemory && !r.engine.group.AnyFull.Load()
}

func (r *run) hasRoom() bool {
	if r.roomy() {
		return true
	}
	used, most := r.engine.Memory(), r.maxMemory
	var growth int64
	full := false
	weigh := func(at lookup, found table.Cursor, name, value []byte, expires int64) {
		if more := found.Growth(name, value); expires != 0 && more > 0 {
			growth += more
			full = full || at.shard.table.Full()
		}
	}
	for i := range r.keys {
		if k := &r.keys[i]; k.changed {
			weigh(k.at, k.found, k.key, k.value, k.expires)
		}
	}
	for _, p := range r.puts {
		p.at.shard.Lock()
		weigh(p.at, p.at.shard.table.Find(p.name, p.at.hash), p.name, p.value, p.expires)
		p.at.shard.Unlock()
	}
	return growth == 0 || !full && growth <= most-used
}

func (r *run) writeAll() {
	for i := range r.keys {
		if k := &r.keys[i]; k.changed {
			k.at.shard.table.Refresh(&k.found, k.key, k.at.hash)
			r.write(k.at, &k.found, k.key, k.value, k.expires)
		}
	}
	r.writePieces()
}

func (r *run) writePieces() {
	for i := range r.puts {
		p := &r.puts[i]
		r.writePiece(&p.location, p.value, p.expires)
	}
	for _, name := range r.removals {
		r.writePiece(r.locate(name), nil, 0)
	}
}

func (r *run) writePiece(l *location, value []byte, expires int64) {
	l.at.shard.Lock()
	if l.searched {
		l.at.shard.table.Refresh(&l.found, l.name, l.at.hash)
	} else {
		l.found = r.find(l.at, l.name)
	}
	r.write(l.at, &l.found, l.name, value, expires)
	l.at.shard.Unlock()
}

// find searches a locked shard, and notes which change the answer depends on.
func (r *run) find(at lookup, name []byte) table.Cursor {
	if r.journal != nil {
		r.receipt.Change = max(r.receipt.Change, at.shard.changeOf(at.hash))
	}
	return at.shard.table.Find(name, at.hash)
}

// write is the one way in which a call changes a record. An expiry of 0 deletes it.
func (r *run) write(at lookup, found *table.Cursor, name, value []byte, expires int64) {
	if found.Record == nil && expires == 0 {
		return
	}
	if r.journal != nil {
		r.journal.record(at, found.Record, name, value, expires)
		r.receipt = Receipt{r.journal.open, r.journal.open, r.receipt.Bytes + putHeader + len(name) + len(value)}
	}
	at.shard.table.Put(found, name, at.hash, value, expires)
}
