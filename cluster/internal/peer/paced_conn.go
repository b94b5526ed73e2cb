package peer

import (
	"net"
	"slices"
	"time"

	"throttled/cluster/internal/timeout"
)

const (
	// writeStep is how much must be written within one stall time-out.
	writeStep = 64 << 10
	// socketBuffers is about how much can have been written and not yet have reached the peer.
	socketBuffers = 4 << 20
	// storeSpeedup is how many times faster than the slowest link a peer is expected to store a message.
	storeSpeedup = 16
)

// PacedConn is a connection that fails when it stops making progress, however
// long a message takes as a whole. One goroutine at a time may use it.
type PacedConn struct {
	net.Conn
	// Stall returns how long the connection may make no progress.
	Stall func() time.Duration
	// unanswered is how much has been written since the last read.
	unanswered int
}

// Write gives each step of a message a deadline of its own, and closes the connection if one is
// missed.
func (c *PacedConn) Write(p []byte) (written int, err error) {
	for step := range slices.Chunk(p, writeStep) {
		_ = c.SetWriteDeadline(time.Now().Add(c.Stall()))
		n, err := c.Conn.Write(step)
		written += n
		c.unanswered += n
		if err != nil {
			_ = c.Close() // The peer would take whatever came next for the rest of this message.
			return written, err
		}
	}
	return written, nil
}

// Read waits for the stall time-out, plus the time that the peer needs to receive and store what
// was last written.
func (c *PacedConn) Read(p []byte) (int, error) {
	allowance := timeout.TransferTime(min(c.unanswered, socketBuffers) + c.unanswered/storeSpeedup)
	c.unanswered = 0
	_ = c.SetReadDeadline(time.Now().Add(c.Stall() + allowance))
	return c.Conn.Read(p)
}
