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

// draft returns an empty slice to append to. The result lasts until the next draft, unless it goes to keep.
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
