package store

import "throttled/engine/internal/table"

// Fate is what becomes of an auxiliary record that a sweep has found expired.
type Fate uint8

// The fates.
const (
	Drop Fate = iota
	Keep
	// KeepAndHurry also keeps the next sweep of the shard from being put off.
	KeepAndHurry
)

// Floor returns the latest time that has been swept to. The caller holds the global lock.
func (s *Store) Floor() int64 { return s.floor }

// RaiseFloor keeps every later transaction from running at a time before now, so that a
// sweep to that time changes no answer. If that is news, it calls alone while it holds the global lock alone.
func (s *Store) RaiseFloor(now int64, alone func()) {
	s.GlobalLock.RLock()
	isNews := now > s.floor
	s.GlobalLock.RUnlock()
	if isNews {
		s.GlobalLock.Lock()
		defer s.GlobalLock.Unlock()
		s.floor = max(s.floor, now)
		alone()
	}
}

// Sweep frees what has expired by now in one shard. The floor must have been raised to now.
// Unless it is urgent, a large shard may leave that to one of its next 19 sweeps.
// fate is asked about each auxiliary record, under the shard's lock.
func (s *Store) Sweep(step int, now int64, urgent bool, fate func(name, value []byte) Fate) {
	shard := &s.shards[step]
	shard.Lock()
	defer shard.Unlock()
	urgent, shard.pressing = urgent || shard.pressing, false
	shard.table.Sweep(now, urgent, func(record *table.Record) bool {
		if step < firstAuxiliary {
			return false
		}
		verdict := fate(record.Name(), record.Value())
		shard.pressing = shard.pressing || verdict == KeepAndHurry
		return verdict != Drop
	})
}

// HasExpired reports whether a sweep at the time now may find a record to free.
func (s *Store) HasExpired(now int64) bool {
	for i := range s.shards {
		shard := &s.shards[i]
		shard.Lock()
		expired := shard.table.HasExpired(now)
		shard.Unlock()
		if expired {
			return true
		}
	}
	return false
}
