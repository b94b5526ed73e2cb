package cluster

import (
	"net"
	"slices"
	"time"
)

const (
	// writeStep is how much must be written within one stall time-out.
	writeStep = 64 << 10
	// socketBuffers is about how much can have been written and not yet have reached the peer.
	socketBuffers = 4 << 20
	// storeSpeedup is how many times faster than the slowest link a peer is expected to store a message.
	storeSpeedup = 16
)

// pacedConn is a connection that fails when it stops making progress, however
// long a message takes as a whole. One goroutine at a time may use it.
type pacedConn struct {
	net.Conn
	stall func() time.Duration
	// unanswered is how much has been written since the last read.
	unanswered int
}

func (c *pacedConn) Write(p []byte) (written int, err error) {
	for step := range slices.Chunk(p, writeStep) {
		_ = c.SetWriteDeadline(time.Now().Add(c.stall()))
		n, err := c.Conn.Write(step)
		written += n
		c.unanswered += n
		if err != nil {
			_ = c.Close() // the peer would take whatever came next for the rest of this message
			return written, err
		}
	}
	return written, nil
}

// Read also allows for the end of the last message to arrive, and for the peer to store all of it.
func (c *pacedConn) Read(p []byte) (int, error) {
	allowance := transferTime(min(c.unanswered, socketBuffers) + c.unanswered/storeSpeedup)
	c.unanswered = 0
	_ = c.SetReadDeadline(time.Now().Add(c.stall() + allowance))
	return c.Conn.Read(p)
}
