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
	// located is the piece that was last looked for: most are put right after they are read.
	located stagedPiece
}

type stagedPiece struct {
	name, value []byte
	expires     int64
	at          lookup
}

const (
	minScratch = 8 << 10
	// maxIdleItems bounds what a pooled run keeps after a very large call.
	maxIdleItems = 1024
)

func (s *staging) reset() {
	s.scratch, s.puts, s.removals = s.scratch[:0], s.puts[:0], s.removals[:0]
	s.located.name = nil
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
	at := s.locate(name)
	at.shard.Lock()
	if found := s.run.find(at, name); found.Record != nil {
		value, expires = s.keep(append(s.draft(), found.Value()...)), found.Expires()
	}
	at.shard.Unlock()
	return value, expires
}

// getLive is get for a piece that counts only until it expires; nil if it is absent.
func (s *staging) getLive(name []byte) (value []byte, expires int64) {
	if value, expires = s.get(name); expires > s.run.now {
		return value, expires
	}
	return nil, 0
}

func (s *staging) locate(name []byte) lookup {
	if string(name) != string(s.located.name) {
		s.located.name, s.located.at = name, s.run.engine.locatePiece(name)
	}
	return s.located.at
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
	}
	p.name, p.value, p.expires, p.at = name, value, expires, s.locate(name)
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
		r.writePiece(p.at, p.name, p.value, p.expires)
	}
	for _, name := range r.removals {
		r.writePiece(r.locate(name), name, nil, 0)
	}
}

func (r *run) writePiece(at lookup, name, value []byte, expires int64) {
	at.shard.Lock()
	found := r.find(at, name)
	r.write(at, &found, name, value, expires)
	at.shard.Unlock()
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
