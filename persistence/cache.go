package persistence

import (
	"sync"

	"github.com/hashicorp/raft"
)

const (
	// maxCachedBytes is enough for followers that keep up, even distant ones.
	maxCachedBytes = 2 << 20
	// cachedEntryOverhead is about what an entry takes in memory beyond its data.
	cachedEntryOverhead = 256
)

// LogCache keeps the newest entries of a log in memory: the last one, and those
// before it up to a size. Raft's own cache counts entries, and so can hold on
// to hundreds of megabytes. It is safe for concurrent use.
type LogCache struct {
	raft.LogStore

	mutex sync.RWMutex
	// entries have consecutive indexes.
	entries []*raft.Log
	bytes   int
}

// GetLog implements raft.LogStore.
func (c *LogCache) GetLog(index uint64, log *raft.Log) error {
	if cached := c.find(index); cached != nil {
		*log = *cached
		return nil
	}
	return c.LogStore.GetLog(index, log)
}

func (c *LogCache) find(index uint64) *raft.Log {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	if len(c.entries) == 0 || index < c.entries[0].Index || index > c.entries[len(c.entries)-1].Index {
		return nil
	}
	return c.entries[index-c.entries[0].Index]
}

// StoreLog implements raft.LogStore.
func (c *LogCache) StoreLog(log *raft.Log) error { return c.StoreLogs([]*raft.Log{log}) }

// StoreLogs implements raft.LogStore.
func (c *LogCache) StoreLogs(logs []*raft.Log) error {
	if err := c.LogStore.StoreLogs(logs); err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, log := range logs {
		// A gap follows a snapshot from the leader, which has replaced the log.
		if len(c.entries) > 0 && log.Index != c.entries[len(c.entries)-1].Index+1 {
			c.entries, c.bytes = nil, 0
		}
		c.entries = append(c.entries, log)
		c.bytes += len(log.Data) + cachedEntryOverhead
	}
	for len(c.entries) > 1 && c.bytes > maxCachedBytes {
		c.bytes -= len(c.entries[0].Data) + cachedEntryOverhead
		c.entries[0] = nil
		c.entries = c.entries[1:]
	}
	return nil
}

// DeleteRange implements raft.LogStore.
func (c *LogCache) DeleteRange(first, last uint64) error {
	c.mutex.Lock()
	c.entries, c.bytes = nil, 0
	c.mutex.Unlock()
	return c.LogStore.DeleteRange(first, last)
}
