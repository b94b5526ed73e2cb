package resp

import (
	"bytes"
	"slices"

	"throttled/engine/call"
	"throttled/engine/limit"
)

// limitCache has the limits that the present batch has parsed. A pipeline
// mostly repeats a few, and comparing their words is quicker than reading them.
type limitCache struct {
	draft   [maxLimitWords][]byte
	entries [4]cachedLimit
	added   int

	throttle        *limit.Limit
	throttleNumbers [3]int64
}

// maxLimitWords is more than any valid limit has.
const maxLimitWords = 16

type cachedLimit struct {
	words [][]byte
	limit *limit.Limit
}

func (c *limitCache) reset() { c.added, c.throttle = 0, nil }

func (w *work) limit(words [][]byte) (*limit.Limit, *call.Error) {
	cache := &w.limits
	for i := range min(cache.added, len(cache.entries)) {
		if entry := &cache.entries[i]; slices.EqualFunc(entry.words, words, bytes.Equal) {
			return entry.limit, nil
		}
	}
	l := w.batch.NewLimit()
	if err := l.Parse(words); err != nil {
		return nil, call.AsInvalid(err)
	}
	entry := &cache.entries[cache.added%len(cache.entries)]
	entry.words, entry.limit = append(entry.words[:0], words...), l
	cache.added++
	return l, nil
}

func (w *work) throttleLimit(maxBurst, count, period int64) (*limit.Limit, *call.Error) {
	cache := &w.limits
	if numbers := [3]int64{maxBurst, count, period}; cache.throttle == nil || numbers != cache.throttleNumbers {
		l := w.batch.NewLimit()
		if err := l.SetThrottle(maxBurst, count, period); err != nil {
			return nil, call.AsInvalid(err)
		}
		cache.throttle, cache.throttleNumbers = l, numbers
	}
	return cache.throttle, nil
}
