package engine

import (
	"fmt"
	"slices"

	"throttled/engine/call"
	"throttled/engine/internal/auxiliary"
	"throttled/engine/internal/store"
)

// Contents lists the rules and the records that still count at now, in an
// order and a form that do not depend on the engine's hash.
func (e *Engine) Contents(now int64) []string {
	var lines []string
	for _, rule := range e.rules.Listed(now) {
		lines = append(lines, rule.String())
	}
	if digest := e.FileDigest(); digest != "" {
		lines = append(lines, "file "+digest)
	}
	for step := range Shards {
		isAuxiliary := step >= store.KeyShards
		e.store.Each(step, func(name, value []byte, expires int64) {
			counts := expires > now
			if isAuxiliary && !counts {
				_, _, fate := auxiliary.Chore(name, value)
				counts = fate != store.Drop
			}
			if counts {
				lines = append(lines, fmt.Sprintf("%t %q %x %d", isAuxiliary, name, value, expires))
			}
		})
	}
	slices.Sort(lines)
	return lines
}

// TreeLevels returns how many levels the tallest tree of a key has at now.
func (e *Engine) TreeLevels(key string, now int64) (levels int) {
	r := newRun(e)
	r.tx.Now = now
	r.work.loadAll(&call.Clause{Key: []byte(key), Lookup: call.Lookup{KeyHash: e.store.Hash([]byte(key))}})
	for i := range r.work.checks {
		if tree := r.work.checks[i].state.Tree(); tree.Root != 0 {
			levels = max(levels, tree.Height+1)
		}
	}
	return levels
}

// StallListings holds them up, and leaves calls on key alone.
func (e *Engine) StallListings(key string) (resume func()) {
	tx, other := e.store.NewTx(), ^e.store.Hash([]byte(key))
	tx.LockKey(other)
	return func() { tx.UnlockKey(other) }
}
