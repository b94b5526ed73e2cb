package forward

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"throttled/cluster/internal/replica"
	"throttled/engine/call"
)

const (
	frameHeader = 4
	// maxFrame is above the largest transaction and the largest listing.
	maxFrame = 256 << 20
	// linkBuffer is the size of the buffers at each end of a link.
	linkBuffer = 64 << 10
)

// A reply starts with a replica.Outcome, or from format 2 on with one of these.
const (
	// provisional has the results of a batch whose Pending calls wait for a commit.
	provisional = 3
	// settled, plus an outcome, is about the oldest provisional reply that has not had one.
	settled = 4
)

// appendFrame appends one frame. A length is a little-endian u32, and counts the bytes after it.
//
//	to the leader:    | length | calls |
//	to the follower:  | length | kind: u8 | results, if the kind is Answered or provisional |
//
// Package call encodes the calls and the results.
func appendFrame(dst []byte, appendBody func([]byte) []byte) []byte {
	start := len(dst)
	dst = appendBody(append(dst, make([]byte, frameHeader)...))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-frameHeader))
	return dst
}

// appendReply appends a frame for the follower.
func appendReply(dst []byte, kind byte, b *call.Batch) []byte {
	return appendFrame(dst, func(dst []byte) []byte {
		dst = append(dst, kind)
		if hasResults(kind) {
			return b.AppendResults(dst)
		}
		return dst
	})
}

func hasResults(kind byte) bool { return kind == byte(replica.Answered) || kind == provisional }

// hasFrame reports whether a whole frame can be read without waiting.
func hasFrame(in *bufio.Reader) bool {
	if in.Buffered() < frameHeader {
		return false
	}
	header, _ := in.Peek(frameHeader)
	return in.Buffered()-frameHeader >= int(binary.LittleEndian.Uint32(header))
}

// readFrame returns the body of the next frame. It reuses buffer, unless that has grown large.
func readFrame(in *bufio.Reader, buffer []byte) ([]byte, error) {
	header, err := in.Peek(frameHeader)
	if err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(header))
	if size > maxFrame {
		return nil, errors.New("the frame is too large")
	}
	_, _ = in.Discard(frameHeader)
	buffer = slices.Grow(recycle(buffer), size)[:size]
	_, err = io.ReadFull(in, buffer)
	return buffer, err
}

// recycle empties a buffer for reuse, or drops it if it is too large to keep.
func recycle(buffer []byte) []byte {
	if cap(buffer) > 16*linkBuffer {
		return nil
	}
	return buffer[:0]
}
