// Package wire owns the bytes of the Redis protocol: it cuts a stream into frames, each of
// which is one command, and it writes replies. It does no I/O, and knows nothing of connections.
//
// Replies are written with redcon. Frames are not read with it, because its parser has no limits
// on size, panics on some lengths, and starts an unfinished frame again after every read.
package wire

import (
	"slices"

	"throttled/engine/call"
	"throttled/resp/internal/budget"
)

// FirstBuffer is the size of a reader's buffer until a client fills it.
const FirstBuffer = 4 << 10

// Reader buffers a client's input and cuts it into commands. Its owner reads from the
// socket into Room, reports that with Filled, and then calls Next until it returns nothing.
type Reader struct {
	// buffer[start:] has been read and not yet parsed.
	buffer []byte
	start  int
	memory budget.Reservation
	// partial is the position within a frame that has not all arrived.
	partial scanner
}

// NewReader returns an empty reader whose buffer draws on a budget once it is large.
func NewReader(inputs *budget.Budget) Reader { return Reader{memory: inputs.NewReservation()} }

// ReaderOf returns a reader of frames that are in memory already. It draws on no budget.
func ReaderOf(frames []byte) Reader { return Reader{buffer: frames} }

// Next parses the next command into args, whose memory it reuses, and returns its frame. It returns
// nil if more input is needed. Both are valid until Room is called. After an error the stream is lost,
// and Next returns that error again.
func (r *Reader) Next(args *[][]byte, allowance Allowance) (frame []byte, err *call.Error) {
	*args = (*args)[:0]
	for len(*args) == 0 { // Empty frames are skipped.
		if r.Drained() {
			return nil, nil
		}
		data := r.Unparsed()
		var whole bool
		if data[0] == '*' {
			whole, err = r.array(data, allowance, args)
		} else {
			whole, err = r.partial.inline(data, args)
		}
		if !whole {
			return nil, err
		}
		frame = data[:r.partial.size]
		r.Skip(len(frame))
	}
	return frame, nil
}

// array collects the arguments of a frame that is small and whole in one pass. Any other
// frame is first scanned to its end, so that no memory is spent on its arguments before it has been reserved.
func (r *Reader) array(data []byte, allowance Allowance, args *[][]byte) (whole bool, err *call.Error) {
	if r.partial.size == 0 {
		whole, _ = r.partial.array(data[:min(len(data), maxSmallCommand)], allowance, args)
		if whole {
			return true, nil
		}
	}
	whole, err = r.partial.array(data, allowance, nil)
	if !whole {
		return false, err
	}
	if !r.memory.Resize(cap(r.buffer) + r.partial.arguments*ArgumentSize) {
		return false, ErrOverloaded
	}
	*args = slices.Grow((*args)[:0], r.partial.arguments)
	r.partial = scanner{}
	return r.partial.array(data, allowance, args)
}

// PutBack undoes the call of Next that has just returned frame.
func (r *Reader) PutBack(frame []byte) { r.start -= len(frame) }

// Unparsed returns the input from the start of the next frame on.
func (r *Reader) Unparsed() []byte { return r.buffer[r.start:] }

// Skip passes over size bytes of whole frames.
func (r *Reader) Skip(size int) { r.start, r.partial = r.start+size, scanner{} }

// Drained reports whether all input has been parsed.
func (r *Reader) Drained() bool { return r.start == len(r.buffer) }

// Room returns where the next read should go, or nil if the budget has no memory
// for that. It may overwrite every frame and argument that Next has returned.
func (r *Reader) Room() []byte { return r.room(false) }

// RoomAhead is Room for reading ahead: it leaves earlier frames and arguments valid.
func (r *Reader) RoomAhead() []byte { return r.room(true) }

func (r *Reader) room(keepParsed bool) []byte {
	unparsed, size := r.Unparsed(), cap(r.buffer)
	switch full := len(r.buffer) == size; {
	case size == 0:
		size = FirstBuffer
	case full && (size < budget.FreeShare || len(unparsed) > size/2):
		size = r.grownSize() // A busy client gets larger batches, and a large command gets room.
	case size > budget.FreeShare && len(unparsed) < budget.FreeShare/2 && !keepParsed:
		size = budget.FreeShare // The large command is over, so its memory is given back.
	case keepParsed && !full:
		return r.buffer[len(r.buffer):size]
	}
	if size == len(unparsed) || !r.memory.Resize(size) {
		return nil
	}
	if keepParsed || size != cap(r.buffer) {
		r.buffer, r.start = append(make([]byte, 0, size), unparsed...), 0
	} else if r.start > 0 {
		r.buffer, r.start = append(r.buffer[:0], unparsed...), 0
	}
	return r.buffer[len(r.buffer):size]
}

// grownSize is the size of the buffer that replaces a full one. If more than MaxCommand
// bytes are unparsed they are a CL.RULE LOAD, since any other frame would have been refused.
func (r *Reader) grownSize() int {
	if len(r.Unparsed()) > MaxCommand {
		return maxRuleLoad + budget.FreeShare
	}
	size := cap(r.buffer)
	return max(size, min(2*size, MaxCommand+budget.FreeShare))
}

// Filled accounts for n bytes that were read into the room.
func (r *Reader) Filled(n int) { r.buffer = r.buffer[:len(r.buffer)+n] }

// BufferSize returns the memory that the buffer takes up.
func (r *Reader) BufferSize() int { return cap(r.buffer) }

// UsesBudget reports whether the buffer is so large that it draws on the budget.
func (r *Reader) UsesBudget() bool { return r.memory.InUse() }

// Shrink lets go of a buffer that has grown, if nothing is left in it.
func (r *Reader) Shrink() {
	if r.Drained() && cap(r.buffer) > FirstBuffer {
		r.buffer, r.start = nil, 0
	}
}

// Release drops all input, and gives its memory back to the budget.
func (r *Reader) Release() {
	r.buffer, r.start = nil, 0
	r.memory.Release()
}
