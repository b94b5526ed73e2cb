package engine

import (
	"math/bits"
	"math/rand/v2"
)

// run is the working memory of one batch. Runs are pooled, so a call allocates nothing.
type run struct {
	engine  *Engine
	journal *Journal
	receipt Receipt
	// start is the batch's time, and now that of the present call.
	start, now int64

	// maxMemory is what the memory cap leaves for records, after the rules.
	maxMemory int64

	held    shardSet
	inGroup bool
	// effort is the work that the listings of this batch have done.
	effort int
	// reclaimed is how many records this batch has deleted for tombstones.
	reclaimed int
	// loads are the parsed texts of the batch's OpRuleLoad calls, in order.
	loads []ruleLoad
	// afterwards is work that must not hold up other batches.
	afterwards []func()

	plain  plainKey
	keys   []openKey
	claims []claim
	// limits holds the scaled limits of the present call, and stored one that was read from a record.
	limits []Limit
	stored Limit
	staging

	prefetcher prefetcher

	counts  [algorithmCount + 1][verdictCount]uint32
	sampler sampler
}

func newRun(e *Engine) *run {
	r := &run{engine: e, keys: make([]openKey, 0, MaxClauses), sampler: sampler{random: rand.Uint64() | 1}}
	r.run, r.scratch = r, make([]byte, 0, minScratch)
	return r
}

// run reports false, having done nothing, if journal is sealed or not the engine's present one.
func (e *Engine) run(b *Batch, now int64, journal *Journal) (Receipt, bool) {
	r := e.runs.Get().(*run)
	defer e.runs.Put(r)
	traits := r.prepare(b, now)
	if !r.runInGate(b, now, journal, traits&exclusive != 0) {
		return Receipt{}, false
	}
	for _, work := range r.afterwards {
		work()
	}
	r.afterwards, r.loads = nil, nil
	r.publishCounts()
	return r.receipt, true
}

// prepare does the work that needs no gate, and returns the traits of all calls together.
func (r *run) prepare(b *Batch, now int64) (traits Trait) {
	r.loads = nil
	format := r.engine.Format()
	for i := range b.Calls {
		c := &b.Calls[i]
		if format < Format2 {
			c.readAsFormat1()
		}
		traits |= operations[c.Op].traits
		for j := range c.Clauses {
			clause := &c.Clauses[j]
			clause.leaseHash, clause.likelyRule = 0, nil
			clause.hash = r.engine.group.Hash(clause.Key)
		}
		if c.Op == OpRuleLoad || c.Op == OpRuleFile {
			r.loads = append(r.loads, r.engine.prepareLoad(c, now))
		}
	}
	return traits
}

func (r *run) runInGate(b *Batch, now int64, journal *Journal, alone bool) bool {
	e := r.engine
	if alone {
		e.gate.Lock()
		defer e.gate.Unlock()
	} else {
		e.gate.RLock()
		defer e.gate.RUnlock()
	}
	if e.journal != journal || journal != nil && journal.sealed {
		return false
	}
	r.journal, r.receipt, r.start, r.effort = journal, Receipt{}, max(now, e.floor), 0
	if journal != nil {
		r.receipt.Change = journal.sharedChange
	}
	r.reclaimed = 0
	r.maxMemory = e.options.MaxMemory - e.rules.size().charge()
	r.sampler.begin(&e.busiest, r.start)
	// A batch that runs alone may change the rules between a prefetch and its call.
	r.prefetcher.rules = !alone && e.rules.layers[Standing].len() > cachedRules
	r.runCalls(b.Calls)
	return true
}

func (r *run) runCalls(calls []Call) {
	// The calls before begun have had the first step of a prefetch, and those before ready both.
	begun, ready := 0, 0
	if len(calls) == 1 || !r.prefetcher.rules && r.engine.Memory() < cacheSize {
		ready = len(calls)
	}
	for i, n := 0, 0; i < len(calls); i += n {
		c := &calls[i]
		n = min(max(1, int(c.Group)), len(calls)-i)
		for ready < min(i+min(n, prefetchDepth)+prefetchLead, len(calls)) {
			ready = max(begun, i)
			begun = ready + r.prefetch(calls[ready:])
		}
		if r.runLocked(calls[i : i+n]); c.Waited == 0 && c.Holds() {
			(&Batch{Calls: calls[i+n:]}).Fail(errHeldUp)
			break
		}
	}
	r.prefetcher.forget()
}

// runLocked runs one call, or one group, under the locks of all its keys.
func (r *run) runLocked(calls []Call) {
	r.inGroup = calls[0].Group > 0
	if c := &calls[0]; !r.inGroup && len(c.Clauses) == 1 && c.Op != OpDelete {
		s := r.engine.keyShard(c.Clauses[0].hash)
		s.Lock()
		s.last = max(s.last, r.start)
		r.now = s.last
		r.runCall(c)
		s.Unlock()
		return
	}
	for i := range calls {
		if r.inGroup && calls[i].Op.Has(global) {
			r.held.fill()
		}
		for j := range calls[i].Clauses {
			r.held.add(int(calls[i].Clauses[j].hash >> 56))
		}
	}
	r.now = r.start
	for i := range r.held.all {
		r.engine.shards[i].Lock()
		r.now = max(r.now, r.engine.shards[i].last)
	}
	refusal := r.weigh(calls)
	for i := range calls {
		if refusal == nil {
			r.runCall(&calls[i])
			continue
		}
		calls[i].Result = Result{Err: refusal}
		if calls[i].Op == OpRuleLoad || calls[i].Op == OpRuleFile {
			r.loads = r.loads[1:]
		}
	}
	for i := range r.held.all {
		r.engine.shards[i].last = r.now
		r.engine.shards[i].Unlock()
	}
	r.held = shardSet{}
}

func (r *run) runCall(c *Call) {
	c.Result = Result{}
	if c.Op == OpTake && r.takePlain(c) {
		return
	}
	r.forget()
	if err := operations[c.Op].run(r, c); err != nil {
		c.Result = Result{Err: err}
	}
	r.forget()
}

// forget drops whatever has been read and not committed. Between calls there is nothing of the kind.
func (r *run) forget() {
	r.keys, r.claims, r.limits = r.keys[:0], r.claims[:0], r.limits[:0]
	r.reset()
}

// withShard runs visit under a shard's lock, for a call that has no keys of its own.
func (r *run) withShard(index int, visit func(*shard)) {
	s := &r.engine.shards[index]
	if index >= keyShards || !r.held.has(index) {
		s.Lock()
		defer s.Unlock()
	}
	visit(s)
}

// later runs work once other batches are free to go on, unless isolation forbids it.
func (r *run) later(work func()) {
	if r.inGroup {
		work()
	} else {
		r.afterwards = append(r.afterwards, work)
	}
}

// shardSet is a set of key shards.
type shardSet [keyShards / 64]uint64

func (s *shardSet) add(i int)      { s[i/64] |= 1 << (uint(i) % 64) }
func (s *shardSet) has(i int) bool { return s[i/64]&(1<<(uint(i)%64)) != 0 }

func (s *shardSet) fill() {
	for i := range s {
		s[i] = ^uint64(0)
	}
}

func (s *shardSet) all(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
