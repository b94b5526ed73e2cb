package engine

import (
	"fmt"
	"slices"
)

// Contents lists the rules and the records that still count at now, in an
// order and a form that do not depend on the engine's hash.
func (e *Engine) Contents(now int64) []string {
	var lines []string
	for _, rule := range e.rules.listed(now) {
		lines = append(lines, rule.line)
	}
	if digest := e.FileDigest(); digest != "" {
		lines = append(lines, "file "+digest)
	}
	for i := range e.shards {
		s := &e.shards[i]
		s.Lock()
		for record := range s.table.All {
			if record.Live(now) || i >= firstPiece && isPinnedToken(record.Name(), record.Value()) {
				lines = append(lines, fmt.Sprintf("%t %q %x %d", i >= firstPiece, record.Name(), record.Value(), record.Expires()))
			}
		}
		s.Unlock()
	}
	slices.Sort(lines)
	return lines
}

// TreeLevels returns how many levels the tallest tree of a key has at now.
func (e *Engine) TreeLevels(key string, now int64) (levels int) {
	r := newRun(e)
	r.now = now
	clause := &Clause{Key: []byte(key), hash: e.group.Hash([]byte(key))}
	for _, c := range r.loadAll(r.open(clause, false)) {
		if !c.log.tree.empty() {
			levels = max(levels, c.log.tree.height+1)
		}
	}
	return levels
}

// StallListings holds them up, and leaves calls on key alone.
func (e *Engine) StallListings(key string) (resume func()) {
	other := e.keyShard(^e.group.Hash([]byte(key)))
	other.Lock()
	return other.Unlock
}
