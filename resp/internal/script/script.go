// Package script owns the scripts of EVAL and EVALSHA. There is no Lua here: a script can only wrap
// one command, as client libraries for redis-cell do. The package turns a script and its arguments into
// the words of that command, and knows nothing of what the command does.
package script

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// Script is the one form of Lua that the server runs: return redis.call(...),
// over literals, KEYS[n] and ARGV[n], and perhaps one element of the result.
type Script struct {
	source string
	// SHA is the SHA-1 digest of the source, in lower-case hexadecimal.
	SHA       string
	arguments []scriptArgument
	// Pick is the element of the reply to return, counting from 1, or 0 for the whole reply.
	Pick int32
	// ReusesArgument says that some element of KEYS or ARGV appears twice.
	ReusesArgument bool
}

// scriptArgument is a literal if n is 0. Otherwise it is KEYS[n] or ARGV[n].
type scriptArgument struct {
	literal []byte
	n       int
	isKey   bool
}

const maxScript = 4 << 10

var (
	scriptForm = regexp.MustCompile(`(?s)^\s*return\s+redis\s*\.\s*call\s*\((.*)\)\s*(?:\[\s*([1-9]\d{0,5})\s*\])?\s*;?\s*$`)
	// A literal has no escapes, and a number is whole, so that each means here exactly what it would in Lua.
	scriptArgumentForm = regexp.MustCompile(`^\s*(?:'([^'\\\n]*)'|"([^"\\\n]*)"|(0|-?[1-9]\d{0,14})|(KEYS|ARGV)\s*\[\s*([1-9]\d{0,5})\s*\])\s*(,|$)`)

	errScript = call.Invalidf("there is no Lua here: a script can only be return redis.call(...) over literals, KEYS[n] and ARGV[n], " +
		"in at most 4 KiB. Call CL.THROTTLE or CL.TAKE directly")
)

func parseScript(source []byte) (*Script, *call.Error) {
	if len(source) > maxScript {
		return nil, errScript
	}
	s := &Script{source: string(source)}
	form := scriptForm.FindStringSubmatch(s.source)
	if form == nil {
		return nil, errScript
	}
	pick, _ := strconv.ParseInt(form[2], 10, 32)
	s.Pick = int32(pick)
	for rest, more := form[1], true; more; {
		match := scriptArgumentForm.FindStringSubmatch(rest)
		if match == nil {
			return nil, errScript
		}
		n, _ := strconv.Atoi(match[5])
		next := scriptArgument{[]byte(strings.Join(match[1:4], "")), n, match[4] == "KEYS"}
		s.ReusesArgument = s.ReusesArgument || n > 0 && slices.ContainsFunc(s.arguments, func(a scriptArgument) bool { return a.n == n && a.isKey == next.isKey })
		s.arguments = append(s.arguments, next)
		rest, more = rest[len(match[0]):], match[6] == ","
	}
	return s, nil
}

// Expand appends the command that the script makes of keys and values.
func (s *Script) Expand(command, keys, values [][]byte) ([][]byte, *call.Error) {
	for _, a := range s.arguments {
		from, name := values, "ARGV"
		if a.isKey {
			from, name = keys, "KEYS"
		}
		switch {
		case a.n == 0:
			command = append(command, a.literal)
		case a.n <= len(from):
			command = append(command, from[a.n-1])
		default:
			return nil, call.Invalidf("the script uses %s[%d], and only %d were given", name, a.n, len(from))
		}
	}
	return command, nil
}

// Arguments splits the words of an EVAL or EVALSHA command into its KEYS and its ARGV.
func Arguments(args [][]byte) (keys, values [][]byte, err *call.Error) {
	rest := args[3:]
	count, invalid := syntax.IntRange{Name: "numkeys", Most: int64(len(rest))}.Parse(args[2])
	if invalid != nil {
		return nil, nil, call.AsInvalid(invalid)
	}
	return rest[:count], rest[count:], nil
}
