package resp

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/tidwall/redcon"

	"throttled/engine/call"
	"throttled/engine/rules"
	"throttled/engine/syntax"
)

const (
	maxCommand = 16 << 20
	// maxSmallCommand bounds an inline command, and any command before AUTH.
	maxSmallCommand = 64 << 10
	maxArguments    = 1 << 20
	// maxRuleLoad bounds CL.RULE LOAD. It has room for the text of all rules, with CRLF after each.
	maxRuleLoad = rules.MaxText + 2*rules.MaxRules + maxSmallCommand

	firstBuffer = 4 << 10
	// argumentSize is what an argument takes up once it is parsed: the header of a slice.
	argumentSize = 24
)

func protocolError(text string) *call.Error { return call.Invalidf("Protocol error: %s", text) }

var (
	errInlineSize    = protocolError("too big inline request: the limit is 64 KiB")
	errCommandSize   = protocolError("the command is too big: the limit is 16 MiB, 64 KiB before AUTH, and 64 MiB for the admin's CL.RULE LOAD")
	errArgumentCount = protocolError("invalid multibulk length: a command has at most 1048576 arguments")
	errBulkLength    = protocolError("invalid bulk length")
	errBulkEnd       = protocolError("a bulk string does not end where its length says")
	errQuotes        = protocolError("unbalanced quotes in request")
	errOverloaded    = &call.Error{Code: call.TryAgain, Text: "too much memory is held for large commands and replies"}
)

// frames cuts a stream of bytes into commands.
//
// redcon parses a command that is whole and well formed. It has no limits, it
// panics on some lengths, and it starts an unfinished command again on every
// read, so any other frame is walked here, once, however slowly it arrives.
// Inline commands are split here too: redcon's way is quadratic.
type frames struct {
	// buffer[start:] has been read and not yet parsed.
	buffer []byte
	start  int
	loan   loan
	// last is the frame that next has just returned.
	last []byte

	// walked is how much of an unfinished frame is known to be good; 0 if none is begun.
	walked int
	// arguments is how many that frame has, and left how many are still to be walked.
	arguments, left int
	// mayLoadRules says that the client may send CL.RULE LOAD, which has a bound of its own.
	mayLoadRules bool
}

// ruleLoadStart is the frame of a CL.RULE LOAD, up to its text.
var ruleLoadStart = []byte("*3\r\n$7\r\nCL.RULE\r\n$4\r\nLOAD\r\n")

// next returns the words of the next command in args, or none if more input
// is needed. They are valid until room is called. After an error the stream is lost.
func (f *frames) next(args [][]byte, limit int) ([][]byte, *call.Error) {
	for args = args[:0]; len(args) == 0 && !f.drained(); {
		data := f.buffer[f.start:]
		var size int
		var err *call.Error
		if data[0] == '*' {
			args, size, err = f.array(args, data, limit)
		} else {
			args, size, err = f.inline(args, data)
		}
		if size == 0 {
			return args[:0], err
		}
		f.last, f.start, f.walked = data[:size], f.start+size, 0
	}
	return args, nil
}

func (f *frames) array(args [][]byte, data []byte, limit int) ([][]byte, int, *call.Error) {
	if f.walked == 0 {
		if args, size := parseWhole(args, data[:min(len(data), maxSmallCommand)]); size > 0 {
			return args, size, nil
		}
	}
	if whole, err := f.walk(data, limit); !whole {
		return args, 0, err
	}
	args, _ = parseWhole(slices.Grow(args, f.arguments), data[:f.walked])
	return args, f.walked, nil
}

// parseWhole returns the size 0 for anything but a whole command.
func parseWhole(room [][]byte, data []byte) (args [][]byte, size int) {
	args = room
	defer func() { _ = recover() }() // a length that is negative or near MaxInt64
	if whole, parsed, _, rest, _ := redcon.ReadNextCommand(data, room); whole {
		return parsed, len(data) - len(rest)
	}
	return room, 0
}

// walk checks as much more of an array as has arrived.
func (f *frames) walk(data []byte, limit int) (whole bool, err *call.Error) {
	if f.walked == 0 {
		count, size, ok := header(data)
		if !ok || count > maxArguments {
			return false, errArgumentCount
		}
		if f.walked, f.arguments, f.left = size, max(count, 0), count; size == 0 {
			return false, nil
		}
	}
	for ; f.left > 0; f.left-- {
		rest := data[f.walked:]
		if len(rest) > 0 && rest[0] != '$' {
			return false, protocolError("expected '$', got " + syntax.Show(rest[:1]))
		}
		if f.mayLoadRules && f.walked == len(ruleLoadStart) && bytes.EqualFold(data[:f.walked], ruleLoadStart) {
			limit = maxRuleLoad
		}
		length, size, ok := header(rest)
		end := size + length + len("\r\n")
		switch {
		case !ok || length < 0:
			return false, errBulkLength
		case length > limit || f.walked+end > limit:
			return false, errCommandSize
		case size == 0 || end > len(rest):
			return false, nil
		case string(rest[end-2:end]) != "\r\n":
			return false, errBulkEnd
		}
		f.walked += end
	}
	if !f.loan.cover(cap(f.buffer) + f.arguments*argumentSize) {
		return false, errOverloaded
	}
	return true, nil
}

// header reads a line such as "$12\r\n". Its size is 0 if it is not whole yet.
func header(data []byte) (n, size int, ok bool) {
	const longest = maxSmallCommand // parseWhole takes that many leading zeros
	end := bytes.IndexByte(data[:min(len(data), longest)], '\n')
	if end < 0 {
		return 0, 0, len(data) < longest
	}
	digits, ended := bytes.CutSuffix(data[1:end], []byte("\r"))
	n, err := strconv.Atoi(string(digits))
	return n, end + 1, ended && err == nil
}

func (f *frames) inline(args [][]byte, data []byte) ([][]byte, int, *call.Error) {
	data = data[:min(len(data), maxSmallCommand)]
	end := bytes.IndexByte(data[f.walked:], '\n')
	if end < 0 {
		if f.walked = len(data); f.walked == maxSmallCommand {
			return args, 0, errInlineSize
		}
		return args, 0, nil
	}
	end += f.walked
	// A file of commands that is piped in may begin with a byte-order mark.
	args, err := syntax.Split(args, bytes.TrimPrefix(data[:end], []byte("\ufeff")), false)
	if err != nil {
		return args, 0, errQuotes
	}
	return args, end + 1, nil
}

// room returns where the next read should go, or nil if the memory for that
// cannot be had. It ends the life of all words, unless keep is set.
func (f *frames) room(keep bool) []byte {
	f.last = nil
	unread, size := f.buffer[f.start:], cap(f.buffer)
	switch full := len(f.buffer) == size; {
	case size == 0:
		size = firstBuffer
	case full && (size < freeShare || len(unread) > size/2):
		size = f.grownSize() // a busy client gets larger batches
	case size > freeShare && len(unread) < freeShare/2 && !keep:
		size = freeShare
	case keep && !full:
		return f.buffer[len(f.buffer):size]
	}
	if size == len(unread) || !f.loan.cover(size) {
		return nil
	}
	if keep || size != cap(f.buffer) {
		f.buffer, f.start = append(make([]byte, 0, size), unread...), 0
	} else if f.start > 0 {
		f.buffer, f.start = append(f.buffer[:0], unread...), 0
	}
	return f.buffer[len(f.buffer):size]
}

// grownSize is the size of the buffer that follows a full one. Only a command that
// walk has let past maxCommand can fill a buffer of that size by itself.
func (f *frames) grownSize() int {
	size := cap(f.buffer)
	if len(f.buffer)-f.start > maxCommand {
		return maxRuleLoad + freeShare
	}
	return max(size, min(2*size, maxCommand+freeShare))
}

// shrink lets go of a buffer that has grown, if nothing is left in it.
func (f *frames) shrink() {
	if f.drained() && cap(f.buffer) > firstBuffer {
		f.buffer, f.start = nil, 0
	}
}

// drained reports whether all that has been read has been parsed.
func (f *frames) drained() bool { return f.start == len(f.buffer) }

// filled accounts for n bytes that were read into room.
func (f *frames) filled(n int) { f.buffer = f.buffer[:len(f.buffer)+n] }
