package parse

import (
	"math"
	"slices"
	"time"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// ClientFacts is what CLIENT KILL can choose a connection by.
type ClientFacts struct {
	ID            int64
	Remote, Local string
	User          string
	Age           time.Duration
	// IsCaller marks the connection that sent the command.
	IsCaller bool
}

// ClientFilter chooses the clients that pass all of its tests.
type ClientFilter []func(ClientFacts) bool

// Matches reports whether the filter chooses a client.
func (f ClientFilter) Matches(client ClientFacts) bool {
	return !slices.ContainsFunc(f, func(test func(ClientFacts) bool) bool { return !test(client) })
}

const (
	killFilters = "ID id, ADDR host:port, LADDR host:port, USER name, TYPE type, SKIPME yes|no or MAXAGE seconds"
	// maxKillFilters bounds the work of matching, which is done for every client.
	maxKillFilters = 16
)

// ClientKill reads the arguments that follow CLIENT KILL. They are one address, or pairs of
// a filter's name and its value. In the second form the caller is spared unless SKIPME is no.
func ClientKill(args [][]byte, userExists func([]byte) bool) (ClientFilter, *call.Error) {
	if len(args) == 1 {
		return ClientFilter{hasAddress(args[0])}, nil
	}
	if len(args) > 2*maxKillFilters {
		return nil, call.Invalidf("CLIENT KILL takes at most %d filters", maxKillFilters)
	}
	var filter ClientFilter
	skipCaller := true
	for pair := range slices.Chunk(args, 2) {
		switch {
		case len(pair) == 1:
			return nil, SyntaxError(pair[0], killFilters)
		case !syntax.Is(pair[0], "SKIPME"):
			test, err := clientTest(pair[0], pair[1], userExists)
			if err != nil {
				return nil, err
			}
			filter = append(filter, test)
		case syntax.Is(pair[1], "YES") || syntax.Is(pair[1], "NO"):
			skipCaller = syntax.Is(pair[1], "YES")
		default:
			return nil, SyntaxError(pair[1], "yes or no")
		}
	}
	return append(filter, func(c ClientFacts) bool { return !skipCaller || !c.IsCaller }), nil
}

func clientTest(name, value []byte, userExists func([]byte) bool) (func(ClientFacts) bool, *call.Error) {
	switch {
	case syntax.Is(name, "ID"):
		id, err := syntax.IntRange{Name: "ID", Least: 1, Most: math.MaxInt64}.Parse(value)
		return func(c ClientFacts) bool { return c.ID == id }, call.AsInvalid(err)
	case syntax.Is(name, "ADDR"):
		return hasAddress(value), nil
	case syntax.Is(name, "LADDR"):
		return func(c ClientFacts) bool { return c.Local == string(value) }, nil
	case syntax.Is(name, "MAXAGE"):
		seconds, err := syntax.IntRange{Name: "MAXAGE", Least: 1, Most: math.MaxInt64}.Parse(value)
		return func(c ClientFacts) bool { return int64(c.Age/time.Second) >= seconds }, call.AsInvalid(err)
	case syntax.Is(name, "USER"):
		if !userExists(value) {
			return nil, call.Invalidf("No such user %s", syntax.Show(value))
		}
		return func(c ClientFacts) bool { return c.User == string(value) }, nil
	case syntax.Is(name, "TYPE"):
		// Every client here is of Redis's type normal.
		types := []string{"NORMAL", "MASTER", "REPLICA", "SLAVE", "PUBSUB"}
		if !slices.ContainsFunc(types, func(known string) bool { return syntax.Is(value, known) }) {
			return nil, call.Invalidf("Unknown client type %s", syntax.Show(value))
		}
		return func(ClientFacts) bool { return syntax.Is(value, "NORMAL") }, nil
	default:
		return nil, SyntaxError(name, killFilters)
	}
}

func hasAddress(address []byte) func(ClientFacts) bool {
	return func(c ClientFacts) bool { return c.Remote == string(address) }
}
