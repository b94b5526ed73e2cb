// Package engine owns the decisions: the algorithms, the rules, and the
// sharded table of what each key has used. It has no network, no disk and no
// clock. Callers supply the time, and the same calls at the same times always
// get the same answers.
//
// All state but the rules is records in tables, and every change is a put or a
// delete of one. A Journal collects those changes for replication and can undo
// them; Apply replays them on another engine.
package engine

import (
	"hash/maphash"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"throttled/engine/internal/table"
)

// Keys, and the pieces that belong to them (leases, tokens, tree nodes), are
// in separate shards, so that one key with a million pieces makes no shard large.
const (
	keyShards  = 256
	firstPiece = keyShards
	// scaleShard holds the scales of ADAPT rules, which a flush keeps.
	scaleShard = firstPiece + keyShards

	// Shards is the number of steps in a round of Sweep or Dump.
	Shards = scaleShard + 1
)

// Options configure an Engine.
type Options struct {
	// MaxMemory caps the bytes of records; 0 is no cap. Nothing is ever evicted.
	MaxMemory int64
	// RulesFromFile reserves standing and shadow rules for OpRuleFile in format 1, which does not record who owns them.
	RulesFromFile bool
}

// Engine is safe for concurrent use, and must be closed.
//
// Locks are taken in this order: the gate; key shards, by index; then at most
// one piece shard, only for as long as a copy takes. A key's lock also guards
// the meaning of its pieces.
type Engine struct {
	// gate is shared by running batches, and held alone to change what follows it.
	gate  sync.RWMutex
	rules ruleSet
	// journal records changes while the engine leads a cluster.
	journal *Journal
	// floor is the latest time swept to. No call may be earlier, or it would miss a record that was live.
	floor int64

	// format is a Format. It is written under the gate.
	format atomic.Uint32
	// loading is held while a text of rules is read, so that only one takes memory and a core at a time.
	loading sync.Mutex

	options Options
	// scanSalt tells this engine's cursors from another's, whose hash differs.
	scanSalt int64
	// source tells its counts from another's.
	source  int64
	runs    sync.Pool
	lastID  atomic.Int64
	group   table.Group
	calls   [algorithmCount + 1]verdictCounts
	busiest busiest
	shards  [Shards]shard
}

type shard struct {
	sync.Mutex
	// last is the time of the latest call.
	last  int64
	hint  table.Hint
	table table.Table
	index int
	// reclaiming says that the last sweep met a tombstone.
	reclaiming bool
	shardJournal
}

func (s *shard) len() int {
	s.Lock()
	defer s.Unlock()
	return s.table.Len()
}

// New returns an empty engine.
func New(options Options) *Engine {
	if options.MaxMemory == 0 {
		options.MaxMemory = math.MaxInt64
	}
	e := &Engine{options: options, scanSalt: rand.Int64N(scanSalts), source: rand.Int64()}
	e.setFormat(NewestFormat)
	e.group.Seed = maphash.MakeSeed()
	e.runs.New = func() any { return newRun(e) }
	for i := range e.shards {
		e.shards[i].index = i
		e.shards[i].table = table.New(&e.group, &e.shards[i].hint, 64+i%32)
	}
	return e
}

// Close releases the engine's memory.
func (e *Engine) Close() { e.Clear() }

// Clear drops all state, rules included, and returns to format 1: the state of a replica before its first entry.
func (e *Engine) Clear() {
	e.gate.Lock()
	defer e.gate.Unlock()
	e.rules = ruleSet{}
	e.setFormat(Format1)
	e.clearShards(Shards)
}

func (e *Engine) clearShards(end int) {
	for i := range end {
		s := &e.shards[i]
		s.Lock()
		s.table.Clear()
		s.Unlock()
	}
}

// Run decides the calls of b in order, at the time now, in nanoseconds since
// 1970. It is for an engine that stands alone; a replicated one runs calls
// through its Journal.
func (e *Engine) Run(b *Batch, now int64) { e.run(b, now, nil) }

func (e *Engine) keyShard(hash uint64) *shard { return &e.shards[hash>>56] }

// Stats is a reading of the engine's size.
type Stats struct {
	// Keys and Records include what has expired and is not yet swept.
	Keys, Records int64
	Rules         int
	// Memory is what counts against MaxMemory. RuleMemory is what all rules take, of which the first 32 MiB do not count.
	Memory, MaxMemory, RuleMemory int64
	// LongestPause is the longest that a shard was held for growing or sweeping.
	LongestPause time.Duration
}

// Stats reads the engine's size.
func (e *Engine) Stats() Stats {
	stats := Stats{
		Memory:       e.Memory(),
		MaxMemory:    e.options.MaxMemory,
		LongestPause: time.Duration(e.group.LongestPause.Load()),
	}
	for i := range e.shards {
		s := &e.shards[i]
		s.Lock()
		stats.Records += int64(s.table.Len())
		s.Unlock()
		if i == keyShards-1 {
			stats.Keys = stats.Records
		}
	}
	e.gate.RLock()
	defer e.gate.RUnlock()
	size := e.rules.size()
	stats.Rules, stats.RuleMemory, stats.Memory = int(size.rules), size.memory, stats.Memory+size.charge()
	return stats
}

// Memory returns the bytes that records take.
func (e *Engine) Memory() int64 { return e.group.Bytes.Load() }
