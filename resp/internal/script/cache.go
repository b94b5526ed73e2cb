package script

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"sync"

	"throttled/engine/call"
)

// maxScripts bounds the cache. A full cache is emptied, and a client that finds its script gone loads it again.
const maxScripts = 1024

// Cache has the scripts that one node has seen. It is safe for concurrent use, and the zero value is empty.
type Cache struct {
	mutex           sync.RWMutex
	bySource, bySHA map[string]*Script
}

// Load returns the script with that source, and parses and keeps it if it is new.
func (c *Cache) Load(source []byte) (*Script, *call.Error) {
	c.mutex.RLock()
	s := c.bySource[string(source)]
	c.mutex.RUnlock()
	if s != nil {
		return s, nil
	}
	s, err := parseScript(source)
	if err != nil {
		return nil, err
	}
	sum := sha1.Sum(source)
	s.SHA = hex.EncodeToString(sum[:])
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.bySource == nil || len(c.bySource) == maxScripts {
		c.bySource, c.bySHA = map[string]*Script{}, map[string]*Script{}
	}
	c.bySource[s.source], c.bySHA[s.SHA] = s, s
	return s, nil
}

var errNoScript = &call.Error{Code: "NOSCRIPT", Text: "No matching script. Please use EVAL."}

// Find returns the script with that SHA-1 digest, in hexadecimal of either case.
func (c *Cache) Find(sha []byte) (*Script, *call.Error) {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	s := c.bySHA[string(sha)]
	if s == nil {
		s = c.bySHA[string(bytes.ToLower(sha))]
	}
	if s == nil {
		return nil, errNoScript
	}
	return s, nil
}

// Flush forgets every script.
func (c *Cache) Flush() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.bySource, c.bySHA = nil, nil
}
