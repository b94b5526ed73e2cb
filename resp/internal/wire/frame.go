package wire

import (
	"bytes"
	"strconv"

	"throttled/engine/call"
	"throttled/engine/rules"
	"throttled/engine/syntax"
)

const (
	// MaxCommand bounds the frame of a command.
	MaxCommand = 16 << 20
	// maxSmallCommand bounds an inline command, and any command before AUTH.
	maxSmallCommand = 64 << 10
	// maxRuleLoad bounds CL.RULE LOAD. It has room for the text of all rules, with CRLF after each.
	maxRuleLoad  = rules.MaxText + 2*rules.MaxRules + maxSmallCommand
	maxArguments = 1 << 20

	// ArgumentSize is the memory that an argument takes up once it is parsed, which is the header of a slice.
	ArgumentSize = 24
)

// Allowance says how large a client's commands may be.
type Allowance uint8

// The allowances.
const (
	// SmallCommands is for a client that has not signed in.
	SmallCommands Allowance = iota
	// OrdinaryCommands are at most MaxCommand bytes.
	OrdinaryCommands
	// RuleLoads is OrdinaryCommands, and also a CL.RULE LOAD that is as large as all rules together.
	RuleLoads
)

// ProtocolError returns the error for a stream that cannot be read any further.
func ProtocolError(text string) *call.Error { return call.Invalidf("Protocol error: %s", text) }

var (
	errInlineSize    = ProtocolError("too big inline request: the limit is 64 KiB")
	errCommandSize   = ProtocolError("the command is too big: the limit is 16 MiB, 64 KiB before AUTH, and 64 MiB for the admin's CL.RULE LOAD")
	errArgumentCount = ProtocolError("invalid multibulk length: a command has at most 1048576 arguments")
	errBulkLength    = ProtocolError("invalid bulk length")
	errBulkEnd       = ProtocolError("a bulk string does not end where its length says")
	errQuotes        = ProtocolError("unbalanced quotes in request")
)

// ErrOverloaded is the error for a command or a reply that the shared budget of memory has no room for.
var ErrOverloaded = &call.Error{Code: call.TryAgain, Text: "too much memory is held for large commands and replies"}

// ruleLoadStart is the frame of a CL.RULE LOAD, up to its text.
const ruleLoadStart = "*3\r\n$7\r\nCL.RULE\r\n$4\r\nLOAD\r\n"

// scanner is the position within one frame. It can go on where it stopped, so a
// frame that arrives a byte at a time still takes linear time. The zero value is at the start of a frame.
type scanner struct {
	// size is how many bytes of the frame are known to be good.
	size int
	// arguments is how many the frame has, and left how many of those are still to be scanned.
	arguments, left int
}

// array scans as much of an array of bulk strings as data has, and reports whether that was
// all of it. Unless args is nil, it appends each argument to it, as a slice of data.
func (s *scanner) array(data []byte, allowance Allowance, args *[][]byte) (whole bool, err *call.Error) {
	if s.size == 0 {
		count, size, ok := header(data)
		if !ok || count > maxArguments {
			return false, errArgumentCount
		}
		if size == 0 {
			return false, nil
		}
		s.size, s.arguments, s.left = size, max(count, 0), count
	}
	limit := MaxCommand
	if allowance == SmallCommands {
		limit = maxSmallCommand
	}
	for ; s.left > 0; s.left-- {
		rest := data[s.size:]
		if len(rest) > 0 && rest[0] != '$' {
			return false, ProtocolError("expected '$', got " + syntax.Show(rest[:1]))
		}
		if s.size == len(ruleLoadStart) && allowance == RuleLoads && syntax.Is(data[:s.size], ruleLoadStart) {
			limit = maxRuleLoad
		}
		length, start, ok := header(rest)
		end := start + length + len("\r\n")
		switch {
		case !ok || length < 0:
			return false, errBulkLength
		case length > limit || s.size+end > limit:
			return false, errCommandSize
		case start == 0 || end > len(rest):
			return false, nil
		case string(rest[end-2:end]) != "\r\n":
			return false, errBulkEnd
		}
		if args != nil {
			*args = append(*args, rest[start:end-2])
		}
		s.size += end
	}
	return true, nil
}

// header reads a line such as "$12\r\n", and returns its number and its size. The size is 0 if the line is not whole yet.
func header(data []byte) (n, size int, ok bool) {
	// Nearly every number has one digit or two.
	if len(data) >= len("$12\r\n") && data[1]-'0' <= 9 {
		switch {
		case string(data[2:4]) == "\r\n":
			return int(data[1] - '0'), 4, true
		case data[2]-'0' <= 9 && string(data[3:5]) == "\r\n":
			return 10*int(data[1]-'0') + int(data[2]-'0'), 5, true
		}
	}
	const longest = maxSmallCommand // A number may have leading zeros.
	end := bytes.IndexByte(data[:min(len(data), longest)], '\n')
	if end < 0 {
		return 0, 0, len(data) < longest
	}
	digits, ended := bytes.CutSuffix(data[1:end], []byte("\r"))
	n, err := strconv.Atoi(string(digits))
	return n, end + 1, ended && err == nil
}

// inline looks for the end of a command that is one line of words, as a
// person would type it. If that has arrived, it appends the words to args.
func (s *scanner) inline(data []byte, args *[][]byte) (whole bool, err *call.Error) {
	data = data[:min(len(data), maxSmallCommand)]
	end := bytes.IndexByte(data[s.size:], '\n')
	if end < 0 {
		s.size = len(data)
		if s.size == maxSmallCommand {
			return false, errInlineSize
		}
		return false, nil
	}
	end += s.size
	// A file of commands that is piped in may begin with a byte-order mark.
	line := bytes.TrimPrefix(data[:end], []byte("\ufeff"))
	if bytes.ContainsAny(line, `"'`) {
		// Split overwrites quoted words, and the frame has to stay as it is in case it is read again.
		line = bytes.Clone(line)
	}
	words, splitErr := syntax.Split(*args, line, false)
	if splitErr != nil {
		return false, errQuotes
	}
	*args, s.size = words, end+1
	return true, nil
}
