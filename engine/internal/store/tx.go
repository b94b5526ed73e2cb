package store

import (
	"math/bits"

	"throttled/engine/internal/table"
)

// Tx is the store as one batch of calls sees it. It holds the gate from Begin to End.
// In between, each call locks its keys, reads, stages its writes, commits them, and unlocks.
// A Tx is reused, and then allocates nothing. This file has its locks and its clock,
// staging.go its reads and writes, scan.go what looks at many records, and dependency.go which commit an answer needs.
type Tx struct {
	// Now is the time of the present call. It is never earlier than that of any call before it on the same keys.
	Now int64
	// Start is the time of the batch.
	Start int64
	// MaxMemory is the cap that Commit keeps.
	MaxMemory int64

	store   *Store
	journal *Journal
	alone   bool
	held    ShardSet
	staged
	dependency
}

// NewTx returns a transaction that is not begun.
func (s *Store) NewTx() *Tx {
	return &Tx{store: s, staged: staged{scratch: make([]byte, 0, minScratch)}}
}

// Store returns the store that the transaction belongs to.
func (tx *Tx) Store() *Store { return tx.store }

// Begin takes the gate, alone or shared. journal must be the store's present one, or nil if it has none.
// Otherwise, or if the journal is sealed, Begin reports false and End must not be called.
// leased says that no other leader can have served yet, so that short-lived writes need no commit.
func (tx *Tx) Begin(journal *Journal, now int64, alone, leased bool) bool {
	s := tx.store
	tx.alone = alone
	if alone {
		s.Gate.Lock()
	} else {
		s.Gate.RLock()
	}
	if s.journal != journal || journal != nil && journal.sealed {
		tx.End()
		return false
	}
	tx.journal, tx.Start = journal, max(now, s.floor)
	tx.begin(journal, leased)
	return true
}

// End lets go of the gate. The transaction may still scan keys afterwards.
func (tx *Tx) End() {
	if tx.alone {
		tx.store.Gate.Unlock()
	} else {
		tx.store.Gate.RUnlock()
	}
}

// LockKey locks the shard of one key, for a call that has no other.
func (tx *Tx) LockKey(hash uint64) {
	s := &tx.store.shards[shardIndex(hash)]
	s.Lock()
	s.last = max(s.last, tx.Start)
	tx.Now = s.last
}

// UnlockKey undoes LockKey.
func (tx *Tx) UnlockKey(hash uint64) { tx.store.shards[shardIndex(hash)].Unlock() }

// Lock locks a set of shards, for a call with several keys or a transaction.
func (tx *Tx) Lock(shards *ShardSet) {
	tx.held, tx.Now = *shards, tx.Start
	for i := range tx.held.all {
		tx.store.shards[i].Lock()
		tx.Now = max(tx.Now, tx.store.shards[i].last)
	}
}

// Unlock undoes Lock.
func (tx *Tx) Unlock() {
	for i := range tx.held.all {
		tx.store.shards[i].last = tx.Now
		tx.store.shards[i].Unlock()
	}
	tx.held = ShardSet{}
}

// NewID returns a number that is greater than any that a store of this cluster has returned.
// Ids keep pace with the clock, which no later leader turns back, and none is drawn in less than a nanosecond.
func (tx *Tx) NewID() int64 {
	for {
		last := tx.store.lastID.Load()
		id := max(last+1, tx.Now)
		if tx.store.lastID.CompareAndSwap(last, id) {
			return id
		}
	}
}

// find searches a locked shard, and notes which change the answer depends on.
func (tx *Tx) find(r Ref, name []byte) table.Cursor {
	found := r.shard.table.Find(name, r.hash)
	if tx.journal != nil {
		tx.noteRead(r.shard.marksFor(r.hash), found.Record)
	}
	return found
}

// write is the one way in which a transaction changes a record. The shard is locked. An expiry of 0 deletes.
func (tx *Tx) write(r Ref, found *table.Cursor, name, value []byte, expires int64) {
	if found.Record == nil && expires == 0 {
		return
	}
	if j := tx.journal; j != nil {
		tx.noteWrite(r, found.Record, expires)
		j.record(r, found.Record, name, value, expires)
		tx.receipt.WroteIn, tx.receipt.Bytes = j.open, tx.receipt.Bytes+PutHeader+len(name)+len(value)
	}
	r.shard.table.Put(found, name, r.hash, value, expires)
}

// RecordShared journals a change to something that the store's user guards with the gate, which the
// transaction holds alone. The change is replicated as kind and text, and undo takes it back in a rollback.
func (tx *Tx) RecordShared(kind byte, text []byte, undo func()) {
	tx.recordShared(kind, text, undoStep{revert: undo})
}

func (tx *Tx) recordShared(kind byte, text []byte, undo undoStep) {
	if j := tx.journal; j != nil {
		j.recordShared(kind, text, undo)
		tx.receipt.WroteIn, tx.receipt.Bytes, tx.wrote = j.open, tx.receipt.Bytes+len(text), true
	}
}

// ShardSet is a set of the shards that hold keys.
type ShardSet [KeyShards / 64]uint64

// AddKey adds the shard of the key with a hash.
func (s *ShardSet) AddKey(hash uint64) { s[shardIndex(hash)/64] |= 1 << (shardIndex(hash) % 64) }

// AddAll adds every shard.
func (s *ShardSet) AddAll() {
	for i := range s {
		s[i] = ^uint64(0)
	}
}

func (s *ShardSet) has(i int) bool { return i < KeyShards && s[i/64]&(1<<(i%64)) != 0 }

func (s *ShardSet) all(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
