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

	// Nothing cancels a listing whose client has left, so none may run for long. The work of one is counted
	// in steps of matching and bytes of names, each of a few nanoseconds. A SCAN returns early, with its
	// cursor, once it has done maxScanWork. KEYS cannot, so it fails once its work is out of proportion to
	// the keys: past maxScanWork, and workForKey for each key, and workForByte for each byte of a name.
	maxScanWork = 16 << 20
	workForKey  = 512
	workForByte = 4
	// scanStride divided by the length of the pattern is how many keys a SCAN takes between two looks at its
	// work. Matching costs at most the product of two lengths, so a stride is at most about maxScanWork.
	scanStride = maxScanWork / MaxKey
)

var errSlowPattern = Invalidf("this pattern is too slow to match against all keys at once: use SCAN")

// listingWork is the work that one call has done, and what the keys that it has seen would justify.
type listingWork struct{ done, justified int }

func (w *listingWork) add(name []byte, steps int) {
	w.done += len(name) + steps
	w.justified += workForKey + workForByte*len(name)
}

var errEffort = Invalidf("the listing is larger than 64 MiB, or too slow for a transaction: use SCAN, outside MULTI")

// spend charges the batch for listing that many bytes, and reports whether it could afford them.
func (r *run) spend(size int) bool {
	r.effort += size + effortOfItem
	return r.effort <= maxEffort
}

// collect adds the live keys that walk visits in one shard, if they match, to the result.
// Matching can be slow, so it is done on copies.
func (r *run) collect(c *Call, work *listingWork, index int, walk func(*table.Table, func(*table.Record))) (visited int) {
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
		matched, steps := syntax.MatchCounting(c.Text, name)
		work.add(name, steps)
		if c.Op == OpKeys && work.done > maxScanWork+work.justified {
			c.Result = Result{Err: errSlowPattern}
			return visited
		}
		if matched {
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
		var work listingWork
		stride := max(1, scanStride/max(1, len(c.Text)))
		for left := int(min(max(c.Within, 1), maxScanCount)); left > 0 && work.done < maxScanWork && at < scanSpan && c.Err == nil; {
			position := at % table.ScanEnd
			left -= r.collect(c, &work, int(at/table.ScanEnd), func(t *table.Table, visit func(*table.Record)) {
				at += int64(t.Scan(uint64(position), min(left, stride), visit)) - position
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
		var work listingWork
		for i := 0; i < keyShards && c.Err == nil; i++ {
			r.collect(c, &work, i, func(t *table.Table, visit func(*table.Record)) {
				for record := range t.All {
					visit(record)
				}
			})
		}
		r.dependOnEverything()
	})
	return nil
}
