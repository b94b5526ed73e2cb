package resp

import (
	"throttled/engine"
)

// A pipeline is mostly a few commands over and over, with other keys. So once a
// batch has parsed a call it remembers its shape: the frame, with holes where
// the keys, lease names and token were. A frame that matches byte for byte
// around the holes is that call again, and needs no parsing.

// shapes are those of the present batch.
type shapes struct {
	known [4]shape
	count int
	// unrepeatable is set by a command whose call depends on its keys in some other way.
	unrepeatable bool
}

type shape struct {
	// call is the index of the call that was parsed, and args its arguments.
	call  int
	args  [][]byte
	holes []hole
	tail  []byte
}

// hole is an argument that may differ, and the bytes before it, up to its length.
type hole struct {
	before      []byte
	arg, clause int
	field       holeField
}

type holeField uint8

const (
	keyField holeField = iota
	leaseField
	tokenField
)

// maxShapeFrame leaves out what is too large to be worth it.
const maxShapeFrame = 1024

func (s *shapes) reset() { s.count = 0 }

// executeFrame is execute, and learns the shape of the frame if there are more to come.
func (c *conn) executeFrame(cmd *command, args [][]byte, frame []byte, more bool) *engine.Error {
	s, calls := &c.shapes, len(c.pending)
	s.unrepeatable = false
	err := c.execute(cmd, args)
	switch {
	case len(c.pending) <= calls || cmd.flags&neverQueued != 0:
		s.reset() // the command may have changed the user, the protocol or the scripts
	case more && s.count < len(s.known) && !c.heavy && !s.unrepeatable && frame[0] == '*' && len(frame) <= maxShapeFrame:
		if call := &c.batch.Calls[calls]; len(call.Clauses) > 0 && len(call.Clauses) <= engine.MaxClauses {
			s.known[s.count].learn(call, calls, args, frame)
			s.count++
		}
	}
	return err
}

func sameBytes(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

func (s *shape) learn(call *engine.Call, index int, args [][]byte, frame []byte) {
	s.call, s.args, s.holes, s.tail = index, append(s.args[:0], args...), s.holes[:0], frame
	add := func(arg, clause int, field holeField) {
		start := cap(s.tail) - cap(args[arg]) // both run to the end of one buffer
		length := start - 1
		for s.tail[length-1] != '$' {
			length--
		}
		s.holes = append(s.holes, hole{s.tail[:length], arg, clause, field})
		s.tail = s.tail[start+len(args[arg]):]
	}
	for i, arg := range args {
		if sameBytes(arg, call.Token) {
			add(i, 0, tokenField)
		}
		for j := range call.Clauses {
			if sameBytes(arg, call.Clauses[j].Key) {
				add(i, j, keyField)
			} else if sameBytes(arg, call.Clauses[j].Lease) {
				add(i, j, leaseField)
			}
		}
	}
}

// match returns the size of the frame at the start of data if it has this
// shape, and leaves its arguments in args. Otherwise it returns 0.
func (s *shape) match(data []byte) int {
	rest := data
	for i := range s.holes {
		h := &s.holes[i]
		// The shortest that can follow is a digit, two line ends and a byte.
		if len(rest) < len(h.before)+6 || string(rest[:len(h.before)]) != string(h.before) {
			return 0
		}
		rest = rest[len(h.before):]
		length, digits := 0, 0
		for ; digits < 3 && rest[digits]-'0' <= 9; digits++ {
			length = 10*length + int(rest[digits]-'0')
		}
		// Any of the three may be this long; a longer one is left to the parser.
		if length == 0 || length > engine.MaxName || digits+2+length > len(rest) || rest[digits] != '\r' || rest[digits+1] != '\n' {
			return 0
		}
		s.args[h.arg], rest = rest[digits+2:][:length], rest[digits+2+length:]
	}
	if len(rest) < len(s.tail) || string(rest[:len(s.tail)]) != string(s.tail) {
		return 0
	}
	return len(data) - len(rest) + len(s.tail)
}

// repeat adds calls for the frames at the start of data that have a known
// shape, until the batch has most. It returns their size and their number.
func (c *conn) repeat(data []byte, most int) (size, frames int) {
	known := c.shapes.known[:c.shapes.count]
	for i := 0; i < len(known) && len(c.pending) < most; i++ {
		if length := known[i].match(data[size:]); length > 0 {
			c.addRepeat(&known[i])
			size, frames, i = size+length, frames+1, -1
		}
	}
	return size, frames
}

func (c *conn) addRepeat(s *shape) {
	call := c.batch.Repeat(s.call)
	for i := range s.holes {
		switch h := &s.holes[i]; h.field {
		case keyField:
			call.Clauses[h.clause].Key = s.args[h.arg]
		case leaseField:
			call.Clauses[h.clause].Lease = s.args[h.arg]
		case tokenField:
			call.Token = s.args[h.arg]
		}
	}
	if call.Token != nil {
		call.Digest = c.digest(s.args[1:])
	}
	c.pending = append(c.pending, c.pending[s.call])
	c.pending[len(c.pending)-1].offset = len(c.local)
}
