package resp

import (
	"fmt"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/resp/internal/parse"
)

// clientKill has Redis's two forms: an address alone answers OK or an error, and filters answer a count.
func clientKill(c *conn, args [][]byte) *call.Error {
	byAddress := len(args) == 3
	filter, err := parse.ClientKill(args[2:], c.server.service.Users.Exists)
	if err != nil {
		return err
	}
	killed := killClients(c, filter)
	audit(c, commandNamed(args[0]).subcommandNamed(args[1]), c.user, fmt.Sprintf("%.256s: %d closed", args[2:], killed), nil)
	switch {
	case !byAddress:
		c.batch.local = redcon.AppendInt(c.batch.local, killed)
	case killed == 0:
		return call.Invalidf("No such client")
	default:
		c.batch.local = redcon.AppendOK(c.batch.local)
	}
	return nil
}

func killClients(c *conn, filter parse.ClientFilter) (killed int64) {
	for _, other := range c.server.connections() {
		other.sessionMutex.Lock()
		facts := parse.ClientFacts{
			ID: other.id, Remote: other.socket.RemoteAddr().String(), Local: other.socket.LocalAddr().String(),
			User: other.user.Name(), Age: time.Since(other.opened), IsCaller: other == c,
		}
		other.sessionMutex.Unlock()
		if !filter.Matches(facts) {
			continue
		}
		killed++
		if facts.IsCaller {
			c.done = true // The caller still gets its reply.
		} else {
			other.disconnect(nil)
		}
	}
	return killed
}
