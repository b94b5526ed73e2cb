package engine

import "throttled/engine/internal/table"

// staging holds a call's writes until it is known that all of them can be
// made. That is why an error changes nothing.
type staging struct {
	run *run
	// scratch holds the names and values of the present call.
	scratch  []byte
	puts     []stagedPiece
	removals [][]byte
	// located are the last pieces that were looked for, in turn: most are put soon after they are read.
	located [2]location
	turn    uint8
}

type stagedPiece struct {
	location
	value   []byte
	expires int64
}

// location is where a piece belongs, and if it has been searched for, what was found.
type location struct {
	name     []byte
	at       lookup
	found    table.Cursor
	searched bool
}

const (
	minScratch = 8 << 10
	// maxIdleItems bounds what a pooled run keeps after a very large call.
	maxIdleItems = 1024
)

func (s *staging) reset() {
	s.scratch, s.puts, s.removals = s.scratch[:0], s.puts[:0], s.removals[:0]
	s.located[0].name, s.located[1].name = nil, nil
	if cap(s.removals) > maxIdleItems {
		s.puts, s.removals = nil, nil
	}
}

// draft returns an empty slice to append to. The result must go to keep before the next draft.
func (s *staging) draft() []byte { return s.scratch[len(s.scratch):] }

// keep makes a draft last until the end of the call.
func (s *staging) keep(draft []byte) []byte {
	if used := len(s.scratch) + len(draft); used <= cap(s.scratch) {
		s.scratch = s.scratch[:used]
	} else { // append has moved the draft elsewhere
		s.scratch = make([]byte, 0, min(max(minScratch, 2*used), 16*table.MaxRecord))
	}
	return draft[:len(draft):len(draft)]
}

// get returns a copy of a piece, as this call has left it so far. One that is absent has the expiry 0.
func (s *staging) get(name []byte) (value []byte, expires int64) {
	if p := s.staged(name); p != nil {
		return p.value, p.expires
	}
	l := s.locate(name)
	l.at.shard.Lock()
	if l.found, l.searched = s.run.find(l.at, l.name), true; l.found.Record != nil {
		value, expires = s.keep(append(s.draft(), l.found.Value()...)), l.found.Expires()
	}
	l.at.shard.Unlock()
	return value, expires
}

// getLive is get for a piece that counts only until it expires; nil if it is absent.
func (s *staging) getLive(name []byte) (value []byte, expires int64) {
	if value, expires = s.get(name); expires > s.run.now {
		return value, expires
	}
	return nil, 0
}

func (s *staging) locate(name []byte) *location {
	for i := range s.located {
		if l := &s.located[i]; string(name) == string(l.name) {
			return l
		}
	}
	return s.locateAt(name, s.run.engine.locatePiece(name))
}

// locateAt is locate for a caller that knows the answer.
func (s *staging) locateAt(name []byte, at lookup) *location {
	s.turn++
	l := &s.located[s.turn%2]
	l.name, l.at, l.searched = name, at, false
	return l
}

func (s *staging) staged(name []byte) *stagedPiece {
	for i := range s.puts {
		if string(s.puts[i].name) == string(name) {
			return &s.puts[i]
		}
	}
	return nil
}

func (s *staging) put(name, value []byte, expires int64) {
	p := s.staged(name)
	if p == nil {
		p = extend(&s.puts)
		p.location = *s.locate(name)
	}
	p.value, p.expires = value, expires
}

// remove deletes a piece that this call will neither read nor put again.
func (s *staging) remove(name []byte) { s.removals = append(s.removals, name) }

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
	return r.engine.Memory()+largestCall < r.engine.options.MaxMemory && !r.engine.group.AnyFull.Load()
}

func (r *run) hasRoom() bool {
	if r.roomy() {
		return true
	}
	used, most := r.engine.Memory(), r.engine.options.MaxMemory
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
