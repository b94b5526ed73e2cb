package resp

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// clientFacts is what CLIENT KILL can choose a connection by.
type clientFacts struct {
	id            int64
	remote, local string
	user          user
	age           time.Duration
	isCaller      bool
}

// clientFilter chooses the clients that pass all of its tests.
type clientFilter []func(clientFacts) bool

func (f clientFilter) matches(client clientFacts) bool {
	return !slices.ContainsFunc(f, func(test func(clientFacts) bool) bool { return !test(client) })
}

const (
	killFilters = "ID id, ADDR host:port, LADDR host:port, USER name, TYPE type, SKIPME yes|no or MAXAGE seconds"
	// maxKillFilters bounds the work of matching, which is done for every client.
	maxKillFilters = 16
)

// parseClientFilter reads pairs of a filter's name and its value. The caller is spared unless SKIPME is no.
func parseClientFilter(args [][]byte) (clientFilter, *call.Error) {
	if len(args) > 2*maxKillFilters {
		return nil, call.Invalidf("CLIENT KILL takes at most %d filters", maxKillFilters)
	}
	var filter clientFilter
	skipCaller := true
	for pair := range slices.Chunk(args, 2) {
		switch {
		case len(pair) == 1:
			return nil, syntaxError(pair[0], killFilters)
		case !syntax.Is(pair[0], "SKIPME"):
			test, err := parseClientTest(pair[0], pair[1])
			if err != nil {
				return nil, err
			}
			filter = append(filter, test)
		case syntax.Is(pair[1], "YES") || syntax.Is(pair[1], "NO"):
			skipCaller = syntax.Is(pair[1], "YES")
		default:
			return nil, syntaxError(pair[1], "yes or no")
		}
	}
	return append(filter, func(c clientFacts) bool { return !skipCaller || !c.isCaller }), nil
}

func parseClientTest(name, value []byte) (func(clientFacts) bool, *call.Error) {
	switch {
	case syntax.Is(name, "ID"):
		id, err := parseInt("ID", value, 1, math.MaxInt64)
		return func(c clientFacts) bool { return c.id == id }, err
	case syntax.Is(name, "ADDR"):
		return hasAddress(value), nil
	case syntax.Is(name, "LADDR"):
		return func(c clientFacts) bool { return c.local == string(value) }, nil
	case syntax.Is(name, "MAXAGE"):
		seconds, err := parseInt("MAXAGE", value, 1, math.MaxInt64)
		return func(c clientFacts) bool { return int64(c.age/time.Second) >= seconds }, err
	case syntax.Is(name, "USER"):
		if string(value) != defaultUser.String() && string(value) != admin.String() {
			return nil, call.Invalidf("No such user %s", syntax.Show(value))
		}
		return func(c clientFacts) bool { return c.user.String() == string(value) }, nil
	case syntax.Is(name, "TYPE"):
		// Every client here is of Redis's type normal.
		types := []string{"NORMAL", "MASTER", "REPLICA", "SLAVE", "PUBSUB"}
		if !slices.ContainsFunc(types, func(known string) bool { return syntax.Is(value, known) }) {
			return nil, call.Invalidf("Unknown client type %s", syntax.Show(value))
		}
		return func(clientFacts) bool { return syntax.Is(value, "NORMAL") }, nil
	default:
		return nil, syntaxError(name, killFilters)
	}
}

func hasAddress(address []byte) func(clientFacts) bool {
	return func(c clientFacts) bool { return c.remote == string(address) }
}

// clientKill has Redis's two forms: an address alone answers OK or an error, and filters answer a count.
func clientKill(c *conn, args [][]byte) *call.Error {
	byAddress := len(args) == 3
	filter := clientFilter{hasAddress(args[2])}
	if !byAddress {
		var err *call.Error
		if filter, err = parseClientFilter(args[2:]); err != nil {
			return err
		}
	}
	killed := c.killClients(filter)
	c.audit(commandNamed(args[0]).subcommandNamed(args[1]), c.user, fmt.Sprintf("%.256s: %d closed", args[2:], killed), nil)
	switch {
	case !byAddress:
		c.local = redcon.AppendInt(c.local, killed)
	case killed == 0:
		return call.Invalidf("No such client")
	default:
		c.local = redcon.AppendOK(c.local)
	}
	return nil
}

func (c *conn) killClients(filter clientFilter) (killed int64) {
	for _, other := range c.server.connections() {
		other.sessionMutex.Lock()
		facts := clientFacts{
			id: other.id, remote: other.socket.RemoteAddr().String(), local: other.socket.LocalAddr().String(),
			user: other.user, age: time.Since(other.opened), isCaller: other == c,
		}
		other.sessionMutex.Unlock()
		if !filter.matches(facts) {
			continue
		}
		killed++
		if facts.isCaller {
			c.done = true // after its reply
		} else {
			other.disconnect(nil)
		}
	}
	return killed
}
