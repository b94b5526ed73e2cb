package engine

import "crypto/sha256"

// This file is the leases that are stored apart from their key.

// The bits of a lease's variant say which of a key's concurrency limits it is on.
const (
	perCallLease = 1 << iota
	shadowLease
)

// lessee returns what stands for a key in the names of its leases. A token lists
// up to 32 such names in one record, so a long key ends in its digest instead.
func (s *staging) lessee(key []byte) []byte {
	if len(key) <= MaxName {
		return key
	}
	digest := sha256.Sum256(key)
	return s.keep(append(append(s.draft(), key[:MaxName]...), digest[:]...))
}

// locateLease names and locates the lease of a clause. On a plain limit it hashes nothing twice.
func (s *staging) locateLease(clause *Clause, variant byte) *location {
	name, e := s.subName(leasePiece, s.lessee(clause.Key), variant, clause.Lease), s.run.engine
	if variant != 0 || len(clause.Key) > MaxName {
		return s.locate(name)
	}
	if clause.leaseHash == 0 {
		clause.leaseHash = e.group.Hash(name)
	}
	return s.locateAt(name, lookup{e.leaseShard(clause.hash), clause.leaseHash})
}

func (s *staging) pieceOf(l *lease) []byte {
	if l.piece == nil {
		l.piece = s.locateLease(l.clause, l.variant).name
	}
	return l.piece
}

func decodeHolding(value []byte, expires int64) holding {
	in := reader{rest: value}
	return holding{id: in.int64(), units: in.uvarint(), life: in.uvarint(), expires: expires}
}

func (s *staging) putApart(l *lease) {
	if l.id == 0 {
		l.id = s.newID(s.run.now)
	}
	name := s.pieceOf(l)
	s.put(name, s.keep(appendUvarint(appendUvarint(appendInt64(s.draft(), l.id), l.units), l.life)), l.expires)
}

// unitsApart returns how many units of a concurrency limit are held by leases that are stored apart.
func (s *state) unitsApart() int64 {
	units := s.log.total
	for _, h := range s.notedLeases {
		units -= h.units
	}
	return units
}

// leasesApart visits such leases of a key, or of its shadow, until it has seen those units
// or visit returns false. It reads the whole shard that they are in, so it is not for the hot path.
func (r *run) leasesApart(clause *Clause, shadow bool, units int64, visit func(piece, name []byte, h holding) bool) {
	if units == 0 {
		return
	}
	deleted := r.deletedThrough(clause.Key, shadow)
	r.eachLeasePiece(clause.Key, shadow, func(piece, name []byte, h holding) bool {
		if h.id <= deleted {
			return true
		}
		units -= h.units
		return visit(piece, name, h) && units > 0
	})
}

// eachLeasePiece visits the stored leases of a key, or of its shadow, that have not expired, until visit returns false.
func (r *run) eachLeasePiece(key []byte, shadow bool, visit func(piece, name []byte, h holding) bool) {
	prefix := r.name(leasePiece, r.lessee(key))
	r.dependOnEverything()
	s := r.engine.locatePiece(prefix).shard
	s.Lock()
	defer s.Unlock()
	for record := range s.table.All {
		piece := record.Name()
		if len(piece) <= len(prefix) || string(piece[:len(prefix)]) != string(prefix) ||
			!record.Live(r.now) || (piece[len(prefix)]&shadowLease != 0) != shadow {
			continue
		}
		if !visit(piece, piece[len(prefix)+1:], decodeHolding(record.Value(), record.Expires())) {
			return
		}
	}
}
