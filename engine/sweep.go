package engine

import (
	"bytes"

	"throttled/engine/internal/table"
)

// maxReaps bounds the calls that one step of a sweep asks for.
const maxReaps = 4096

// Sweep is one step, from 0 to Shards-1, of a round that frees what has
// expired by now; in a large table, well under the memory cap, up to 19 rounds later.
// No call after it runs at an earlier time, so it changes no answer.
//
// Some records end with others, which only a call can look at. Sweep adds
// those calls to chores, for whoever may run calls to run.
func (e *Engine) Sweep(step int, now int64, chores *Batch) {
	e.gate.RLock()
	raise := now > e.floor
	e.gate.RUnlock()
	if raise {
		e.gate.Lock()
		e.floor = max(e.floor, now)
		e.rules.dropEnded(now)
		e.gate.Unlock()
	}
	s := &e.shards[step]
	s.Lock()
	defer s.Unlock()
	urgent := s.reclaiming || e.Memory() > e.options.MaxMemory/8*7
	s.reclaiming = false
	s.table.Sweep(now, urgent, func(record *table.Record) bool {
		var op Op
		var key []byte
		switch {
		case step < firstPiece:
			return false
		case record.Name()[0] == tombstonePiece:
			op, key, s.reclaiming = opReclaim, (&reader{rest: record.Value()}).bytes(), true
		case isPinnedToken(record.Name(), record.Value()):
			op, key = opReap, ownerOf(record.Name())
		default:
			return false
		}
		if len(chores.Calls) < maxReaps {
			c := chores.Add(op)
			c.Text = bytes.Clone(record.Name())
			chores.AddClause(c, bytes.Clone(key))
		}
		return true
	})
}
