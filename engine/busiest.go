package engine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// busiest estimates which keys had the most calls in the last minute, in
// bounded memory. Each few seconds have a Space-Saving sketch: a new key takes
// the place of the least busy of a few, so a busy one is never displaced.
//
// The first calls of each second are all counted. Past that, ever fewer are
// sampled and each weighs more, so the cost levels off however high the rate.
type busiest struct {
	// doublings is how many times the sampling has thinned in the second that it names.
	doublings, second atomic.Int64

	mutex   sync.Mutex
	samples int64
	slices  [topSlices]*topSlice
}

const (
	topSlices    = 12
	topSliceTime = 5 * second
	topSets      = 128
	topWays      = 4
	// maxTopKey is how much of a key is kept.
	maxTopKey = 1024
	// MaxTop is the most keys that OpTop returns.
	MaxTop = 1000

	exactSamples       = 4096
	samplesPerDoubling = 1024
)

type topSlice struct {
	number int64
	sets   [Denied + 1][topSets][topWays]topEntry
}

type topEntry struct {
	hash uint64
	// rank includes what the entry took over, and calls only what is its own.
	rank, calls int64
	key         []byte
}

// sampler picks the calls of one batch that are counted.
type sampler struct {
	random uint64
	stride int64
}

func (s *sampler) begin(b *busiest, now int64) {
	if s.stride = 1; b.second.Load() >= now/second {
		s.stride <<= b.doublings.Load()
	}
}

func (s *sampler) picks() bool {
	s.random = s.random*6364136223846793005 + 1442695040888963407
	return int64(s.random>>32)&(s.stride-1) == 0
}

func (b *busiest) add(clause *Clause, verdict Verdict, calls, now int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.samples++; now/second > b.second.Load() {
		b.samples = 0
		b.second.Store(now / second)
	}
	if doublings := max(0, b.samples-exactSamples+samplesPerDoubling) / samplesPerDoubling; doublings != b.doublings.Load() {
		b.doublings.Store(min(doublings, 30))
	}
	set := &b.slice(now / topSliceTime).sets[verdict][clause.hash%topSets]
	entry := &set[0]
	for i := range set {
		if set[i].hash == clause.hash {
			entry = &set[i]
			break
		}
		if set[i].rank < entry.rank {
			entry = &set[i]
		}
	}
	if entry.hash != clause.hash {
		entry.hash, entry.calls = clause.hash, 0
		entry.key = append(entry.key[:0], clause.Key[:min(len(clause.Key), maxTopKey)]...)
	}
	entry.rank += calls
	entry.calls += calls
}

func (b *busiest) slice(number int64) *topSlice {
	slot := &b.slices[number%topSlices]
	if *slot == nil {
		*slot = &topSlice{number: number}
	}
	if s := *slot; s.number < number {
		s.number = number
		for verdict := range Denied + 1 {
			s.each(verdict, func(e *topEntry) { *e = topEntry{key: e.key} })
		}
	}
	return *slot
}

func (s *topSlice) each(verdict Verdict, visit func(*topEntry)) {
	for set := range s.sets[verdict] {
		for way := range topWays {
			visit(&s.sets[verdict][set][way])
		}
	}
}

// totals returns the calls of each key with one verdict, by its name, or with either.
func (b *busiest) totals(which string, now int64) map[string]int64 {
	totals := map[string]int64{}
	for i := range b.slices {
		b.mutex.Lock()
		for verdict := range Denied + 1 {
			if s := b.slices[i]; s != nil && s.number > now/topSliceTime-topSlices && (which == "" || which == verdict.String()) {
				s.each(verdict, func(e *topEntry) {
					if e.calls > 0 {
						totals[string(e.key)] += e.calls
					}
				})
			}
		}
		b.mutex.Unlock()
	}
	return totals
}

func (r *run) top(c *Call) *Error {
	if !r.spend(maxEffort / 16) {
		return errEffort
	}
	r.later(func() {
		totals := r.engine.busiest.totals(string(c.Text), r.start)
		keys := slices.SortedFunc(maps.Keys(totals), func(a, b string) int {
			return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b))
		})
		for _, key := range keys[:min(len(keys), int(max(0, c.N)))] {
			c.Items = append(c.Items, key, strconv.FormatInt(totals[key], 10))
		}
	})
	return nil
}
