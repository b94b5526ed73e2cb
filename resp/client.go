package resp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

func clientID(c *conn, _ [][]byte) *call.Error {
	c.local = redcon.AppendInt(c.local, c.id)
	return nil
}

func clientGetName(c *conn, _ [][]byte) *call.Error {
	if c.name == "" {
		c.local = appendNull(c.local, c.resp3)
	} else {
		c.local = redcon.AppendBulkString(c.local, c.name)
	}
	return nil
}

func (c *conn) setLabel(field *string, what string, word []byte) *call.Error {
	label, err := parseLabel(what, word)
	if err != nil {
		return err
	}
	c.update(func(*session) { *field = label })
	return acknowledge(c, nil)
}

func clientSetName(c *conn, args [][]byte) *call.Error {
	return c.setLabel(&c.name, "a client name", args[2])
}

func clientSetInfo(c *conn, args [][]byte) *call.Error {
	switch {
	case syntax.Is(args[2], "LIB-NAME"):
		return c.setLabel(&c.library, "LIB-NAME", args[3])
	case syntax.Is(args[2], "LIB-VER"):
		return c.setLabel(&c.libraryVersion, "LIB-VER", args[3])
	default:
		return syntaxError(args[2], "LIB-NAME or LIB-VER")
	}
}

func clientTracking(c *conn, args [][]byte) *call.Error {
	if !syntax.Is(args[2], "ON") && !syntax.Is(args[2], "OFF") {
		return syntaxError(args[2], "ON or OFF")
	}
	return acknowledge(c, nil)
}

// describe returns the connection's line in CLIENT LIST.
func (c *conn) describe() string {
	c.sessionMutex.Lock()
	defer c.sessionMutex.Unlock()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d flags=N db=0 user=%s resp=%d lib-name=%s lib-ver=%s\n",
		c.id, c.socket.RemoteAddr(), c.socket.LocalAddr(), c.name, time.Since(c.opened)/time.Second,
		c.user, c.protocol(), c.library, c.libraryVersion)
}

func clientInfo(c *conn, _ [][]byte) *call.Error {
	c.local = appendText(c.local, c.describe(), c.resp3)
	return nil
}

func clientList(c *conn, args [][]byte) *call.Error {
	if len(args) > 2 && (len(args) != 4 || !syntax.Is(args[2], "TYPE") || !syntax.Is(args[3], "NORMAL")) {
		return syntaxError(args[2], "TYPE NORMAL or nothing")
	}
	conns := c.server.connections()
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	var lines strings.Builder
	for _, other := range conns {
		lines.WriteString(other.describe())
	}
	if !c.replies.cover(len(c.local) + lines.Len()) {
		return errOverloaded
	}
	c.local = appendText(c.local, lines.String(), c.resp3)
	return nil
}
