package auxiliary

import (
	"bytes"
	"time"

	"throttled/engine/call"
	"throttled/engine/format"
	"throttled/engine/internal/codec"
	"throttled/engine/internal/store"
	"throttled/engine/limit"
)

// IDs keeps the replies to calls with an idempotency key, so that a retry gets the first reply and no second charge.
//
// An ID lasts for idLife, unless its call took leases. It then lasts exactly while all of those
// are live, which renewals can make any time. The expiry of such a record is only when to look at
// its leases again: a sweep keeps it, and asks for a call.ExpireID.
//
//	+-----------+----------------+-------------+-------------+----------+-----------------------------+
//	| tied byte | generation i64 | digest 16 B | granted i64 | decision | leases: name text, id i64   |
//	+-----------+----------------+-------------+-------------+----------+-----------------------------+
//
// From format 2 on, an ID without leases has a short layout. Its expiry tells when it was
// granted, and half the digest is enough to notice that a caller has reused it.
//
//	+---+----------------+------------+----------+
//	| 2 | generation i64 | digest 8 B | decision |
//	+---+----------------+------------+----------+
//
// An ID counts only if it has the generation that its key has. DEL deletes the
// record of that generation, and so ends all IDs of the key without having to find them.
type IDs struct{ Tx *store.Tx }

const (
	// idLife is how long an ID is remembered after its call may go.
	idLife = int64(time.Minute)
	// tiedToLeases is the first byte of the record of an ID whose call took leases.
	tiedToLeases = 1
	// shortLayout is the first byte of the short layout, and shortDigest the size of its digest.
	shortLayout, shortDigest = 2, 8

	// IDSize and GenerationSize are about the sizes of the two values.
	IDSize, GenerationSize = 56, 24
)

type idRecord struct {
	generation int64
	digest     []byte
	grantedAt  int64
	reply      call.Decision
	leases     []byte
}

func (r *idRecord) appendTo(dst []byte) []byte {
	dst = append(dst, codec.Flag(tiedToLeases, len(r.leases) > 0))
	dst = codec.AppendInt64(append(codec.AppendInt64(dst, r.generation), r.digest...), r.grantedAt)
	return append(call.AppendDecision(dst, &r.reply), r.leases...)
}

func (r *idRecord) appendShort(dst []byte) []byte {
	dst = append(codec.AppendInt64(append(dst, shortLayout), r.generation), r.digest[:shortDigest]...)
	return call.AppendDecision(dst, &r.reply)
}

func (r *idRecord) decode(value []byte, expires int64) {
	in := codec.Reader{Rest: value[1:]}
	r.generation = in.Int64()
	if value[0] == shortLayout {
		r.digest = in.Take(shortDigest)
		call.ReadDecision(&in, &r.reply)
		r.grantedAt = expires - idLife - r.reply.Wait
		return
	}
	r.digest = in.Take(len(call.Call{}.Digest))
	r.grantedAt = in.Int64()
	call.ReadDecision(&in, &r.reply)
	r.leases = in.Rest
}

// generation is the record that says which IDs of a key count. Its value is its three numbers, as i64.
type generation struct {
	name   []byte
	number int64
	// The record lasts until the last of its IDs without leases has expired, and while any is tied to leases.
	until, tied int64
}

func (ids IDs) readGeneration(key []byte) generation {
	name := nameOf(ids.Tx, kindGeneration, key)
	value, _ := ids.Tx.GetLive(name)
	in := codec.Reader{Rest: value}
	return generation{name, in.Int64(), in.Int64(), in.Int64()}
}

func (ids IDs) writeGeneration(g generation) {
	expires := max(g.until, ids.Tx.Now)
	if g.tied > 0 {
		expires = limit.Never
	}
	value := codec.AppendInt64(codec.AppendInt64(codec.AppendInt64(ids.Tx.Draft(), g.number), g.until), g.tied)
	ids.Tx.Put(g.name, ids.Tx.Keep(value), expires)
}

func (ids IDs) name(c *call.Call) []byte {
	return nameAmong(ids.Tx, kindID, c.Clauses[0].Key, byte(c.Op), c.ID)
}

// Refs returns the places of the two records that a call with an ID reads.
func (ids IDs) Refs(c *call.Call) (id, generation store.Ref) {
	s := ids.Tx.Store()
	return s.AuxiliaryRef(ids.name(c)), s.AuxiliaryRef(nameOf(ids.Tx, kindGeneration, c.Clauses[0].Key))
}

// read fills in the record of that name, and returns when it is next due to end, or 0 if it has ended.
// If it was tied to leases and has ended, its deletion is staged.
func (ids IDs) read(name []byte, record *idRecord) (due int64) {
	value, expires := ids.Tx.Get(name)
	if value == nil {
		return 0
	}
	record.decode(value, expires)
	g, tied := ids.readGeneration(keyIn(name)), len(record.leases) > 0
	if tied {
		expires = ids.firstLeaseEnd(record.leases)
	}
	if g.number == record.generation && expires > ids.Tx.Now {
		return expires
	}
	if tied {
		ids.Tx.Put(name, nil, 0)
		if g.number == record.generation {
			g.tied--
			ids.writeGeneration(g)
		}
	}
	return 0
}

// firstLeaseEnd returns when the first of some leases expires, or 0 if one has ended.
func (ids IDs) firstLeaseEnd(leases []byte) int64 {
	first := limit.Never
	for in := (codec.Reader{Rest: leases}); len(in.Rest) > 0; {
		id, lease := decodeLease(ids.Tx.GetLive(in.Text()))
		if id != in.Int64() {
			return 0
		}
		first = min(first, lease.Expires)
	}
	return first
}

var errReused = call.Invalidf("this ID was already used with other arguments: use a new ID for a new call")

// Replay gives a call the result that its ID had before, and reports whether it had one.
func (ids IDs) Replay(c *call.Call) bool {
	var record idRecord
	switch {
	case ids.read(ids.name(c), &record) == 0:
		return false
	case !bytes.HasPrefix(c.Digest[:], record.digest):
		c.Err = errReused
	default:
		c.Decision = record.reply.After(ids.Tx.Now - record.grantedAt)
	}
	return true
}

// TakenLease is a lease that a call has taken, and when it ends.
type TakenLease struct {
	LeaseRecord
	Expires int64
}

// Remember stores the reply of a granted call under its ID.
func (ids IDs) Remember(c *call.Call, leases []TakenLease, version format.Version) {
	tx := ids.Tx
	g := ids.readGeneration(c.Clauses[0].Key)
	if g.number == 0 {
		g.number = tx.NewID()
	}
	record := idRecord{generation: g.number, digest: c.Digest[:], grantedAt: tx.Now, reply: c.Decision}
	expires := tx.Now + c.Wait + idLife
	switch {
	case len(leases) > 0:
		record.leases, expires = tx.Draft(), limit.Never
		for _, lease := range leases {
			record.leases = codec.AppendInt64(codec.AppendText(record.leases, lease.Name), lease.ID)
			expires = min(expires, lease.Expires)
		}
		record.leases = tx.Keep(record.leases)
		g.tied++
		ids.writeGeneration(g)
	case expires > g.until:
		g.until = expires + idLife // The margin spares most calls this write.
		ids.writeGeneration(g)
	}
	name := ids.name(c)
	if len(leases) == 0 && version >= format.V2 {
		tx.Put(name, tx.Keep(record.appendShort(tx.Draft())), expires)
	} else {
		tx.Put(name, tx.Keep(record.appendTo(tx.Draft())), expires)
	}
}

// Expire deletes the record of an ID whose leases have ended, or else puts off the next look at it.
func (ids IDs) Expire(name []byte) {
	var record idRecord
	if due := ids.read(name, &record); due != 0 && len(record.leases) > 0 {
		ids.Tx.Put(name, ids.Tx.Keep(record.appendTo(ids.Tx.Draft())), due)
	}
}
