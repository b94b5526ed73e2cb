package persistence

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func TestLogCacheKeepsTheNewestEntriesUpToASize(t *testing.T) {
	c := &LogCache{LogStore: raft.NewInmemStore()}
	store := func(index uint64, size int) {
		check(t, c.StoreLog(&raft.Log{Index: index, Data: make([]byte, size)}))
	}
	want := func(after string, indexes ...uint64) {
		t.Helper()
		var cached []uint64
		for index := range uint64(20) {
			if log := c.find(index); log != nil {
				cached = append(cached, log.Index)
			}
		}
		if !slices.Equal(cached, indexes) {
			t.Errorf("after %s the cache has %v, want %v", after, cached, indexes)
		}
	}
	store(1, 10)
	store(2, 10)
	want("small entries", 1, 2)
	store(3, 2*maxCachedBytes)
	want("a huge entry", 3)
	store(4, 10)
	want("the next", 4)
	store(9, 10)
	store(10, 10)
	want("a gap", 9, 10)
	check(t, c.DeleteRange(10, 10))
	want("a deletion")

	var log raft.Log
	if err := c.GetLog(2, &log); err != nil || log.Index != 2 {
		t.Errorf("an entry that is no longer cached reads as %d: %v", log.Index, err)
	}
}
