package engine

import (
	"encoding/binary"
	"slices"
)

// holding is some units that are held until a moment, and for how long each renewal holds them.
// The zero value is a lease that is not live.
type holding struct {
	units, life, expires int64
	// id tells this holding from an earlier one of the same name. Only one that is stored apart has it.
	id int64
}

// lease is the caller's hold on a concurrency limit, whose timeline has its units at the moment when it expires.
//
// While a key has few leases they are notes in that timeline, so that a call on
// most keys touches one record. Many are stored apart, each as a piece that
// expires with it. So is any that a token rests on: those are read without the key's lock.
type lease struct {
	holding
	clause  *Clause
	variant byte
	// goesApart says that it will not be a note, even if it fits.
	goesApart bool
	// others is the notes of the key's other live leases, in a buffer that is reused.
	others []byte
	// piece is the name of this one's piece, once it is needed.
	piece []byte
}

// note is a lease that is stored with its key: expires i64, life i64, units u32, its name's length u16, and that name.
type note []byte

const (
	noteHeader = 22
	// maxNotes is how many bytes of notes a key keeps: four whose names are UUIDs.
	maxNotes = 240
)

// cutNote returns the first note and those after it.
func cutNote(notes []byte) (first note, rest []byte) {
	size := min(noteHeader+int(binary.LittleEndian.Uint16(notes[20:])), len(notes))
	return notes[:size], notes[size:]
}

func (n note) name() []byte { return n[noteHeader:] }

func (n note) holding() holding {
	le, head := binary.LittleEndian, (*[noteHeader]byte)(n)
	return holding{expires: int64(le.Uint64(head[:])), life: int64(le.Uint64(head[8:])), units: int64(le.Uint32(head[16:]))}
}

func appendNote(dst, name []byte, h holding) []byte {
	dst = binary.LittleEndian.AppendUint32(appendInt64(appendInt64(dst, h.expires), h.life), uint32(h.units))
	return append(appendUint16(dst, len(name)), name...)
}

// notedLeases yields the live leases that a state has with it.
func (s *state) notedLeases(yield func(note, holding) bool) {
	for rest := s.log.notes; len(rest) >= noteHeader; {
		var n note
		n, rest = cutNote(rest)
		if h := n.holding(); h.expires > s.now && !yield(n, h) {
			return
		}
	}
}

// loadLease gives a loaded state the lease of a clause.
func (r *run) loadLease(s *state, c *Call, clause *Clause, shadow bool) {
	l := &s.lease
	l.holding = holding{}
	l.clause, l.piece, l.others = clause, nil, l.others[:0]
	l.variant = flag(perCallLease, s.limit.perCall) | flag(shadowLease, shadow)
	apart := s.log.total
	for n, h := range s.notedLeases {
		if apart -= h.units; string(n.name()) == string(clause.Lease) {
			l.holding = h
		} else {
			l.others = append(l.others, n...)
		}
	}
	// Once a key has leases apart, notes only lengthen its record. But a renewal must work at the memory cap.
	l.goesApart = c.Token != nil || apart > 0 && r.roomy()
	if l.expires == 0 && apart > 0 {
		stored := decodeHolding(r.getLive(r.pieceOf(l)))
		if stored.id != 0 && stored.id > r.deletedThrough(clause.Key, shadow) {
			l.holding = stored
		}
	}
}

// concurrency limits the units that are held at once.
type concurrency struct{ slidingLog }

func (g concurrency) wait(s *state, cost, earliest, _ int64) int64 {
	excess := cost - s.lease.units - g.remaining(s)
	if excess <= 0 && s.now+earliest < s.lease.expires {
		return earliest
	}
	// A renewal may use its own units, but only while its lease lasts.
	if excess > 0 {
		if at := max(s.log.freedAt(excess), s.now+earliest); at < s.lease.expires {
			return at - s.now
		}
	}
	return g.slidingLog.wait(s, cost, earliest, 0)
}

func (concurrency) charge(s *state, cost int64) (int64, *Error) {
	return 0, s.hold(cost, s.limit.period)
}

// hold takes the state's lease, or starts its life again.
func (s *state) hold(units, life int64) *Error {
	l, pieces := &s.lease, s.log.tree.pieces
	old := l.holding
	l.units, l.life, l.expires = units, life, s.now+life
	if name := l.clause.Lease; l.id == 0 && !l.goesApart && len(l.others)+noteHeader+len(name) <= maxNotes {
		l.others = appendNote(l.others, name, l.holding)
	} else {
		pieces.putApart(l)
	}
	s.log.notes = l.others
	if units == old.units && s.log.postpone(mark{at: old.expires, units: units}, l.expires) {
		s.until = l.expires
		return nil
	}
	if old.expires != 0 {
		s.log.take(old.expires, old.units)
	}
	return s.remember(l.expires, units)
}

func (s *state) release() {
	l := &s.lease
	s.log.take(l.expires, l.units)
	s.until, s.log.notes = s.log.last(), l.others
	if l.id != 0 {
		s.log.tree.pieces.remove(l.piece)
	}
}

// releaseOrRenew acts on the lease of that name in each concurrency limit of the key, and of its shadow.
func (r *run) releaseOrRenew(c *Call) *Error {
	clause := &c.Clauses[0]
	if c.Op == OpRenew && r.engine.rules.governing(clause.Key, view{now: r.now}).blocks() {
		return nil
	}
	live, err := r.changeLeases(c, false)
	if err != nil {
		return err
	}
	if !live && !slices.ContainsFunc(r.claims, func(held claim) bool { return held.limit.algorithm == Concurrency }) {
		r.forget()
		live = r.leaseIsUncounted(clause.Key)
		r.commitRegardless() // it only prolongs a record
	}
	if live {
		c.Number = 1
	}
	if r.engine.rules.layers[Shadow].len() > 0 {
		r.forget()
		_, _ = r.changeLeases(c, true) // a shadow never fails a call
	}
	return nil
}

func (r *run) changeLeases(c *Call, shadow bool) (live bool, err *Error) {
	claims := r.loadAll(r.open(&c.Clauses[0], shadow))
	for i := range claims {
		held := &claims[i]
		if held.limit.algorithm != Concurrency {
			continue
		}
		if r.loadLease(&held.state, c, &c.Clauses[0], shadow); held.lease.expires == 0 {
			continue
		}
		live, held.changed = true, true
		if c.Op == OpRelease {
			held.release()
		} else if err := held.hold(held.lease.units, held.lease.life); err != nil {
			return false, err
		}
	}
	if c.Op == OpRenew {
		return live, r.commit()
	}
	r.commitRegardless()
	return live, nil
}
