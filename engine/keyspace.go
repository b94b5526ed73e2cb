package engine

import (
	"bytes"

	"throttled/engine/internal/table"
	"throttled/engine/syntax"
)

func (r *run) exists(c *Call) *Error {
	for i := range c.Clauses {
		r.forget()
		if r.open(&c.Clauses[i], false).value != nil {
			c.Number++
		}
	}
	return nil
}

// timeToLive answers 0 for a key that does not exist.
func (r *run) timeToLive(c *Call) *Error {
	c.Number = max(0, r.open(&c.Clauses[0], false).expires-r.now)
	return nil
}

func (r *run) size(c *Call) *Error {
	r.dependOnEverything()
	for i := range keyShards {
		r.withShard(i, func(s *shard) { c.Number += int64(s.table.Len()) })
	}
	return nil
}

func (r *run) flush(*Call) *Error {
	e := r.engine
	old := make([]table.Table, scaleShard)
	for i := range old {
		r.withShard(i, func(s *shard) { old[i] = s.table.Detach() })
	}
	free := func() {
		for i := range old {
			old[i].Free()
		}
	}
	if r.journal == nil {
		r.later(free)
		return nil
	}
	r.recordShared(changeFlush, nil, undoStep{release: free, revert: func() {
		for i := range old {
			s := &e.shards[i]
			s.Lock()
			s.table.Attach(old[i])
			s.Unlock()
		}
	}})
	return nil
}

// A cursor is a salt, a shard and a position in it, in few enough bits for a
// client that keeps numbers as floats.
const (
	scanSalts = 1 << 12
	scanSpan  = keyShards * table.ScanEnd

	maxScanCount = 10_000
	// maxEffort bounds the bytes that the listings of one batch return. Within
	// a transaction, where others have to wait, the work of matching counts too.
	maxEffort    = 64 << 20
	effortOfItem = 16
)

var errEffort = Invalidf("the listing is larger than 64 MiB, or too slow for a transaction: use SCAN, outside MULTI")

// spend charges the batch for listing that many bytes, and reports whether it could afford them.
func (r *run) spend(size int) bool {
	r.effort += size + effortOfItem
	return r.effort <= maxEffort
}

// collect adds the live keys that walk visits in one shard, if they match, to the result.
// Matching can be slow, so it is done on copies.
func (r *run) collect(c *Call, index int, walk func(*table.Table, func(*table.Record))) (visited int) {
	if r.effort > maxEffort {
		c.Result = Result{Err: errEffort}
		return 0
	}
	// What follows the first star may be compared again at each byte of a name.
	_, retried, _ := bytes.Cut(c.Text, []byte("*"))
	names := r.scratch[:0]
	r.withShard(index, func(s *shard) {
		walk(&s.table, func(record *table.Record) {
			if visited++; record.Live(r.start) {
				names = appendBytes(names, record.Name())
			}
		})
	})
	for in := (reader{rest: names}); len(in.rest) > 0 && r.effort <= maxEffort; {
		name := in.bytes()
		if r.inGroup && !r.spend(len(c.Text)+len(name)*max(1, len(retried))) {
			break
		}
		if syntax.Match(c.Text, name) {
			if !r.inGroup {
				r.spend(len(name))
			}
			c.Items = append(c.Items, string(name))
		}
	}
	if r.effort > maxEffort {
		c.Result = Result{Err: errEffort}
	}
	return visited
}

func (r *run) scan(c *Call) *Error {
	r.later(func() {
		at := c.N % scanSpan
		if c.N/scanSpan != r.engine.scanSalt {
			at = 0 // another leader's cursor: starting again repeats keys, and misses none
		}
		for left := int(min(max(c.Within, 1), maxScanCount)); left > 0 && at < scanSpan && c.Err == nil; {
			position := at % table.ScanEnd
			left -= r.collect(c, int(at/table.ScanEnd), func(t *table.Table, visit func(*table.Record)) {
				at += int64(t.Scan(uint64(position), left, visit)) - position
			})
		}
		if at < scanSpan && c.Err == nil {
			c.Number = r.engine.scanSalt*scanSpan + at
		}
		r.dependOnEverything()
	})
	return nil
}

func (r *run) listKeys(c *Call) *Error {
	r.later(func() {
		for i := 0; i < keyShards && c.Err == nil; i++ {
			r.collect(c, i, func(t *table.Table, visit func(*table.Record)) {
				for record := range t.All {
					visit(record)
				}
			})
		}
		r.dependOnEverything()
	})
	return nil
}
