package resp

import (
	"bytes"
	"crypto/sha1"
	"encoding/hex"
	"sync"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
)

// maxScripts bounds the cache. A client that finds its script gone loads it again.
const maxScripts = 1024

var errNoScript = &call.Error{Code: "NOSCRIPT", Text: "No matching script. Please use EVAL."}

// scriptCache has this node's scripts. The zero value is empty.
type scriptCache struct {
	mutex           sync.RWMutex
	bySource, bySHA map[string]*script
}

func (c *scriptCache) load(source []byte) (*script, *call.Error) {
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
	s.sha = hex.EncodeToString(sum[:])
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.bySource == nil || len(c.bySource) == maxScripts {
		c.bySource, c.bySHA = map[string]*script{}, map[string]*script{}
	}
	c.bySource[s.source], c.bySHA[s.sha] = s, s
	return s, nil
}

func (c *scriptCache) find(sha []byte) *script {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	if s := c.bySHA[string(sha)]; s != nil {
		return s
	}
	return c.bySHA[string(bytes.ToLower(sha))]
}

func eval(c *conn, args [][]byte) *call.Error {
	s, err := c.server.scripts.load(args[1])
	if err != nil {
		return err
	}
	return c.runScript(s, args)
}

func evalSHA(c *conn, args [][]byte) *call.Error {
	s := c.server.scripts.find(args[1])
	if s == nil {
		return errNoScript
	}
	return c.runScript(s, args)
}

func scriptArguments(args [][]byte) (keys, values [][]byte, err *call.Error) {
	n, err := parseInt("numkeys", args[2], 0, int64(len(args)-3))
	return args[3 : 3+n], args[3+n:], err
}

// runScript runs the command that a script wraps, under the same checks as if it had been sent itself.
func (c *conn) runScript(s *script, args [][]byte) *call.Error {
	keys, values, err := scriptArguments(args)
	if err != nil {
		return err
	}
	if c.expanded, err = s.expand(c.expanded[:0], keys, values); err != nil {
		return err
	}
	cmd, err := c.resolve(c.expanded)
	switch {
	case err != nil:
		return err
	case cmd.reply == nil && (cmd.flags&^afterBatch != 0 || s.pick != 0):
		return call.Invalidf("%s is not allowed from a script: send it directly", cmd.name)
	}
	if err := c.execute(cmd, c.expanded); err != nil {
		return err
	}
	c.shapes.unrepeatable = s.reuses || cmd.reply != nil && c.batch.Calls[len(c.pending)-1].ID != nil
	if s.pick != 0 {
		c.pending[len(c.pending)-1].pick = s.pick
	}
	return nil
}

func scriptLoad(c *conn, args [][]byte) *call.Error {
	s, err := c.server.scripts.load(args[2])
	if err == nil {
		c.local = redcon.AppendBulkString(c.local, s.sha)
	}
	return err
}

func scriptExists(c *conn, args [][]byte) *call.Error {
	c.local = redcon.AppendArray(c.local, len(args)-2)
	for _, sha := range args[2:] {
		exists := int64(0)
		if c.server.scripts.find(sha) != nil {
			exists = 1
		}
		c.local = redcon.AppendInt(c.local, exists)
	}
	return nil
}

func scriptFlush(c *conn, _ [][]byte) *call.Error {
	cache := &c.server.scripts
	cache.mutex.Lock()
	defer cache.mutex.Unlock()
	cache.bySource, cache.bySHA = nil, nil
	return acknowledge(c, nil)
}
