package auxiliary

import (
	"throttled/engine/call"
	"throttled/engine/internal/codec"
	"throttled/engine/internal/store"
	"throttled/engine/limit"
)

// Leases keeps the leases that are stored apart from their key's state. That is those
// of a key that has many, and any that an ID refers to, because such a lease is read
// without its key's lock. A lease's record expires with the lease, and its value is:
//
//	+--------+--------------+-------------+
//	| id i64 | units varint | life varint |
//	+--------+--------------+-------------+
type Leases struct{ Tx *store.Tx }

// LeaseRecord identifies one life of a lease that is stored apart. The zero value is no record.
type LeaseRecord struct {
	Name []byte
	// ID tells the lease from an earlier one of the same name. It is 0 until the lease has been stored.
	ID int64
}

// The bits of a lease's variant say which of a key's concurrency limits it is on.
const (
	onPerCall = 1 << iota
	onShadow
)

// Locate returns the name of the record for a clause's lease on one of its limits, and where that record belongs.
func (l Leases) Locate(clause *call.Clause, perCall, shadow bool) ([]byte, store.Ref) {
	variant, s := codec.Flag(onPerCall, perCall)|codec.Flag(onShadow, shadow), l.Tx.Store()
	name := nameAmong(l.Tx, kindLease, ownerOf(l.Tx, clause.Key), variant, clause.Lease)
	if variant != 0 || len(clause.Key) > call.MaxName {
		return name, s.AuxiliaryRef(name)
	}
	// The usual lease is hashed only once, even if it is prefetched.
	if clause.Lookup.LeaseHash == 0 {
		clause.Lookup.LeaseHash = s.Hash(name)
	}
	return name, s.OwnedRef(clause.Lookup.KeyHash, clause.Lookup.LeaseHash)
}

func (l Leases) name(clause *call.Clause, state *limit.State, shadow bool) []byte {
	name, ref := l.Locate(clause, state.Limit().PerCall(), shadow)
	l.Tx.Locate(name, ref)
	return name
}

func decodeLease(value []byte, expires int64) (id int64, lease limit.Lease) {
	in := codec.Reader{Rest: value}
	return in.Int64(), limit.Lease{Units: in.Uvarint(), Life: in.Uvarint(), Expires: expires}
}

// Select makes the lease of a clause the one that a state's steps are about. hasID says that the call has an ID.
func (l Leases) Select(state *limit.State, clause *call.Clause, hasID, shadow bool) (record LeaseRecord) {
	unitsApart := state.SelectLease(clause.Lease)
	// Once a key has leases apart, inline ones only lengthen its record. But a renewal must work at the memory cap.
	if hasID || unitsApart > 0 && l.Tx.HasRoomForAnyCall() {
		state.KeepLeaseApart()
	}
	if inline, _ := state.Lease(); inline.Expires != 0 || unitsApart == 0 {
		return record
	}
	record.Name = l.name(clause, state, shadow)
	id, lease := decodeLease(l.Tx.GetLive(record.Name))
	if id != 0 && id > Tombstones(l).deletedThrough(clause.Key, shadow) {
		record.ID = id
		state.SupplyLease(lease)
	}
	return record
}

// Save stores the selected lease of a state that has taken or renewed it, unless the state has it inline.
func (l Leases) Save(record *LeaseRecord, state *limit.State, clause *call.Clause, shadow bool) {
	lease, apart := state.Lease()
	if !apart {
		return
	}
	if record.Name == nil {
		record.Name = l.name(clause, state, shadow)
	}
	if record.ID == 0 {
		record.ID = l.Tx.NewID()
	}
	value := codec.AppendUvarint(codec.AppendUvarint(codec.AppendInt64(l.Tx.Draft(), record.ID), lease.Units), lease.Life)
	l.Tx.Put(record.Name, l.Tx.Keep(value), lease.Expires)
}

// Remove deletes the record of a lease that has been released, if it has one.
func (l Leases) Remove(record LeaseRecord) {
	if record.ID != 0 {
		l.Tx.Remove(record.Name)
	}
}

// Each visits the name of each live lease of a key that is stored apart, and the lease, until it has
// seen that many units or visit returns false. It reads a whole shard, so it is not for the hot path.
func (l Leases) Each(key []byte, units int64, visit func(name []byte, lease limit.Lease) bool) {
	deleted := Tombstones(l).deletedThrough(key, false)
	l.eachRecord(key, false, func(_, name []byte, id int64, lease limit.Lease) bool {
		if id <= deleted {
			return true
		}
		units -= lease.Units
		return visit(name, lease) && units > 0
	})
}

// eachRecord visits the unexpired records of the leases of a key, or of its shadow, until visit returns false.
func (l Leases) eachRecord(key []byte, shadow bool, visit func(record, name []byte, id int64, lease limit.Lease) bool) {
	prefix := nameOf(l.Tx, kindLease, ownerOf(l.Tx, key))
	l.Tx.EachWithPrefix(prefix, func(record, value []byte, expires int64) bool {
		if len(record) == len(prefix) || (record[len(prefix)]&onShadow != 0) != shadow {
			return true
		}
		id, lease := decodeLease(value, expires)
		return visit(record, record[len(prefix)+1:], id, lease)
	})
}
