package forward

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

const (
	frameHeader = 4
	// maxFrame is above the largest transaction and the largest listing.
	maxFrame = 256 << 20
	// linkBuffer is the size of the buffers at each end of a link.
	linkBuffer = 64 << 10
)

// appendFrame appends one frame. A length is a little-endian u32, and counts the bytes after it.
//
//	to the leader:    | length | calls |
//	to the follower:  | length | outcome: u8 | results, if the outcome is Answered |
//
// Package call encodes the calls and the results.
func appendFrame(dst []byte, appendBody func([]byte) []byte) []byte {
	start := len(dst)
	dst = appendBody(append(dst, make([]byte, frameHeader)...))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-frameHeader))
	return dst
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
