package resp

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"throttled/engine/call"
)

// script is the one form of Lua that the server runs: return redis.call(...),
// over literals, KEYS[n] and ARGV[n], and perhaps one element of the result.
type script struct {
	source, sha string
	arguments   []scriptArgument
	// pick is the element to return, from 1; 0 is the whole reply.
	pick int32
	// reuses says that one of KEYS or ARGV appears twice.
	reuses bool
}

// scriptArgument is a literal, or else the nth, from 1, of KEYS or ARGV.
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

func parseScript(source []byte) (*script, *call.Error) {
	if len(source) > maxScript {
		return nil, errScript
	}
	s := &script{source: string(source)}
	form := scriptForm.FindStringSubmatch(s.source)
	if form == nil {
		return nil, errScript
	}
	pick, _ := strconv.ParseInt(form[2], 10, 32)
	s.pick = int32(pick)
	for rest, more := form[1], true; more; {
		match := scriptArgumentForm.FindStringSubmatch(rest)
		if match == nil {
			return nil, errScript
		}
		n, _ := strconv.Atoi(match[5])
		next := scriptArgument{[]byte(strings.Join(match[1:4], "")), n, match[4] == "KEYS"}
		s.reuses = s.reuses || n > 0 && slices.ContainsFunc(s.arguments, func(a scriptArgument) bool { return a.n == n && a.isKey == next.isKey })
		s.arguments = append(s.arguments, next)
		rest, more = rest[len(match[0]):], match[6] == ","
	}
	return s, nil
}

// expand appends the command that the script makes of keys and values.
func (s *script) expand(command, keys, values [][]byte) ([][]byte, *call.Error) {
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
