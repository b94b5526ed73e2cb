package engine

import "crypto/sha256"

// lease is the caller's hold on a concurrency limit. It is stored as a piece
// that expires with it, while the limit's timeline has its units at that moment.
type lease struct {
	name []byte
	// id tells this holding from an earlier one of the same name. It is 0 unless the lease is live.
	id                   int64
	units, life, expires int64
}

// The bits of a lease's variant say which of a key's concurrency limits it is on.
const (
	perCallLease = 1 << iota
	shadowLease
)

func (s *staging) leaseName(key []byte, variant byte, name []byte) []byte {
	return s.subName(leasePiece, s.lessee(key), variant, name)
}

// locateLease names and locates the lease of a clause. On a plain limit it hashes nothing twice.
func (r *run) locateLease(clause *Clause, variant byte) *location {
	name := r.leaseName(clause.Key, variant, clause.Lease)
	if variant != 0 || len(clause.Key) > MaxName {
		return r.locate(name)
	}
	if clause.leaseHash == 0 {
		clause.leaseHash = r.engine.group.Hash(name)
	}
	return r.locateAt(name, lookup{r.engine.leaseShard(clause.hash), clause.leaseHash})
}

// lessee returns what stands for a key in the names of its leases. A token lists
// up to 32 such names in one record, so a long key ends in its digest instead.
func (s *staging) lessee(key []byte) []byte {
	if len(key) <= MaxName {
		return key
	}
	digest := sha256.Sum256(key)
	return s.keep(append(append(s.draft(), key[:MaxName]...), digest[:]...))
}

func (l *lease) decode(value []byte, expires int64) {
	r := reader{rest: value}
	l.id, l.units, l.life, l.expires = r.int64(), r.uvarint(), r.uvarint(), expires
}

func (r *run) readLease(l *lease, name []byte) {
	l.name = name
	l.decode(r.getLive(name))
}

func (r *run) loadLease(c *claim, clause *Clause) {
	var variant byte
	if c.limit.perCall {
		variant |= perCallLease
	}
	if c.key.shadow != nil {
		variant |= shadowLease
	}
	r.readLease(&c.lease, r.locateLease(clause, variant).name)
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
	if l.id == 0 {
		l.id = pieces.newID(s.now)
	} else {
		s.log.take(l.expires, l.units)
	}
	l.units, l.life, l.expires = units, life, s.now+life
	pieces.put(l.name, pieces.keep(appendUvarint(appendUvarint(appendInt64(pieces.draft(), l.id), units), life)), l.expires)
	return s.remember(l.expires, units)
}

func (s *state) release() {
	s.log.take(s.lease.expires, s.lease.units)
	s.until = s.log.last()
	s.log.tree.pieces.remove(s.lease.name)
}

// releaseOrRenew acts on the lease of that name in each concurrency limit of the key, and of its shadow.
func (r *run) releaseOrRenew(c *Call) *Error {
	clause := &c.Clauses[0]
	if c.Op == OpRenew && r.engine.rules.governing(clause.Key, r.now).blocks() {
		return nil
	}
	live, err := r.changeLeases(c, false)
	if err != nil {
		return err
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
		if r.loadLease(held, &c.Clauses[0]); held.lease.id == 0 {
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

// leasesOf visits the live leases of a key until visit returns false. It
// reads the whole shard that they are in, so it is not for the hot path.
func (r *run) leasesOf(clause *Clause, visit func(variant byte, name []byte, l lease) bool) {
	prefix := r.name(leasePiece, r.lessee(clause.Key))
	r.dependOnEverything()
	s := r.engine.locatePiece(prefix).shard
	s.Lock()
	defer s.Unlock()
	for record := range s.table.All {
		name := record.Name()
		if len(name) <= len(prefix) || string(name[:len(prefix)]) != string(prefix) || !record.Live(r.now) {
			continue
		}
		l := lease{name: name}
		if l.decode(record.Value(), record.Expires()); !visit(name[len(prefix)], name[len(prefix)+1:], l) {
			return
		}
	}
}
