package resp

import (
	"throttled/engine/call"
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
	request int
	args    [][]byte
	// user is who was allowed to make that call. A lane's batch has the calls of many clients, and a
	// frame that matches skips the check of permissions, so only the same user's frames may match.
	user  user
	holes []hole
	tail  []byte
}

// hole is an argument that may differ, and the bytes before it, up to its length.
type hole struct {
	before      []byte
	arg, clause int
	field       holeField
	// start and end are where it is in the frame that has just matched.
	start, end int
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
func (c *conn) executeFrame(cmd *command, args [][]byte, frame []byte, more bool) *call.Error {
	s, calls := &c.shapes, len(c.pending)
	s.unrepeatable = false
	err := c.execute(cmd, args)
	switch {
	case len(c.pending) <= calls || cmd.flags&neverQueued != 0:
		s.reset() // the command may have changed the user, the protocol or the scripts
	case more && s.count < len(s.known) && !c.heavy && !s.unrepeatable && frame[0] == '*' && len(frame) <= maxShapeFrame:
		if request := &c.batch.Calls[calls]; request.Query == nil && len(request.Clauses) > 0 && len(request.Clauses) <= call.MaxClauses {
			s.known[s.count].learn(request, calls, args, frame)
			s.known[s.count].user = c.user
			s.count++
		}
	}
	return err
}

func sameBytes(a, b []byte) bool { return len(a) > 0 && len(a) == len(b) && &a[0] == &b[0] }

func (s *shape) learn(request *call.Call, index int, args [][]byte, frame []byte) {
	s.request, s.args, s.holes, s.tail = index, append(s.args[:0], args...), s.holes[:0], frame
	add := func(arg, clause int, field holeField) {
		start := cap(s.tail) - cap(args[arg]) // both run to the end of one buffer
		length := start - 1
		for s.tail[length-1] != '$' {
			length--
		}
		s.holes = append(s.holes, hole{before: s.tail[:length], arg: arg, clause: clause, field: field})
		s.tail = s.tail[start+len(args[arg]):]
	}
	for i, arg := range args {
		if sameBytes(arg, request.ID) {
			add(i, 0, tokenField)
		}
		for j := range request.Clauses {
			if sameBytes(arg, request.Clauses[j].Key) {
				add(i, j, keyField)
			} else if sameBytes(arg, request.Clauses[j].Lease) {
				add(i, j, leaseField)
			}
		}
	}
}

// match returns the size of the frame at the start of data if it has this
// shape, and leaves in each hole where its argument is. Otherwise it returns 0.
func (s *shape) match(data []byte) int {
	at := 0
	for i := range s.holes {
		h := &s.holes[i]
		// The shortest that can follow is a digit, two line ends and a byte.
		line := at + len(h.before)
		if line+6 > len(data) || string(data[at:line]) != string(h.before) {
			return 0
		}
		length, size := shortLength((*[6]byte)(data[line:]))
		// Any of the three may be this long; a longer one is left to the parser.
		if length == 0 || length > call.MaxName {
			return 0
		}
		h.start, h.end = line+size, line+size+length
		at = h.end
	}
	if end := at + len(s.tail); end <= len(data) && string(data[at:end]) == string(s.tail) {
		return end
	}
	return 0
}

// shortLength reads a line of up to three digits. The length is 0 if it is anything else.
func shortLength(line *[6]byte) (length, size int) {
	for size < 3 && line[size]-'0' <= 9 {
		length, size = 10*length+int(line[size]-'0'), size+1
	}
	if line[size] != '\r' || line[size+1] != '\n' {
		return 0, 0
	}
	return length, size + 2
}

// repeat adds calls for the frames at the start of data that have a known
// shape, until the batch has most. It returns their size and their number.
func (c *conn) repeat(data []byte, most int) (size, frames int) {
	w, before := c.work, len(c.pending)
	known := w.shapes.known[:w.shapes.count]
	for i := 0; i < len(known) && len(w.pending) < most; i++ {
		if known[i].user != c.user {
			continue
		}
		if length := known[i].match(data[size:]); length > 0 {
			w.addRepeat(&known[i], data[size:], &c.session)
			size, i = size+length, -1
		}
	}
	return size, len(w.pending) - before
}

// addRepeat adds the call in a frame that has just matched s, on behalf of the client that sent it.
func (w *work) addRepeat(s *shape, frame []byte, sender *session) {
	request := w.batch.Repeat(s.request)
	for i := range s.holes {
		switch h := &s.holes[i]; h.field {
		case keyField:
			request.Clauses[h.clause].Key = frame[h.start:h.end]
		case leaseField:
			request.Clauses[h.clause].Lease = frame[h.start:h.end]
		case tokenField:
			request.ID = frame[h.start:h.end]
		}
	}
	if request.ID != nil {
		for _, h := range s.holes {
			s.args[h.arg] = frame[h.start:h.end]
		}
		request.Digest = w.digest(s.args[1:])
	}
	model := &w.pending[s.request]
	w.pending = append(w.pending, pendingReply{
		command: model.command, pick: model.pick, offset: len(w.local), resp3: sender.resp3, user: sender.user,
	})
}
