package admission

import (
	"context"
	"errors"
	"net"
	"runtime"
	"time"
)

const (
	// maxHandshakeWait is how long a handshake waits for a processor before it is shed.
	maxHandshakeWait = 5 * time.Second
	// A client's part of a handshake is a few kilobytes, but TLS lets it be hundreds, all of which
	// are kept in memory. Only maxLargeHandshakes at a time may pass largeHandshake bytes.
	largeHandshake     = 8 << 10
	maxLargeHandshakes = 64
)

// ErrHandshakeShed is the failure of a read in a handshake for which there was no room.
var ErrHandshakeShed = errors.New("too many TLS handshakes are in progress")

// Handshakes bounds the processors and the memory that the TLS handshakes of one port use.
//
// Go's scheduler has no priorities, so thousands of runnable handshakes would put a heartbeat of Raft at the
// back of a queue that is seconds long. A handshake therefore needs a turn to compute, from the end of each read
// to its next read or write. It holds none while it waits for its client, so slow clients hold up nobody.
type Handshakes struct {
	// A handshake that the server has answered queues apart from new ones. In a single queue it would
	// wait behind all of them again, and in a storm every handshake would time out half done.
	opening, finishing *Turns
	large              *Turns
}

// NewHandshakes gives new handshakes half of the processors.
func NewHandshakes() *Handshakes {
	processors := max(1, runtime.GOMAXPROCS(0)/2)
	return &Handshakes{
		opening:   NewTurns(processors, maxHandshakeWait),
		finishing: NewTurns(processors, maxHandshakeWait),
		large:     NewTurns(maxLargeHandshakes, 0),
	}
}

// Pace returns the connection to put TLS on. The end of ctx ends any wait for a turn.
func (h *Handshakes) Pace(ctx context.Context, conn net.Conn) *PacedConn {
	return &PacedConn{Conn: conn, ctx: ctx, handshakes: h, queue: h.opening}
}

// PacedConn is a connection whose handshake takes turns. Until EndHandshake, only
// one goroutine may read and write it. After that it adds nothing to the connection.
type PacedConn struct {
	net.Conn
	ctx context.Context
	// handshakes is nil after EndHandshake.
	handshakes *Handshakes
	// queue is where the next turn comes from, and held where the present one came from, if there is one.
	queue, held *Turns
	received    int
	isLarge     bool
}

func (c *PacedConn) Read(p []byte) (int, error) {
	if c.handshakes == nil {
		return c.Conn.Read(p)
	}
	c.endTurn()
	n, err := c.Conn.Read(p)
	if n == 0 {
		return 0, err
	}
	c.received += n
	if c.received > largeHandshake && !c.isLarge {
		c.isLarge = c.handshakes.large.TryTake()
		if !c.isLarge {
			return 0, ErrHandshakeShed
		}
	}
	if !c.queue.Take(c.ctx) {
		return 0, ErrHandshakeShed
	}
	c.held = c.queue
	return n, err
}

func (c *PacedConn) Write(p []byte) (int, error) {
	if c.handshakes != nil {
		c.endTurn()
		c.queue = c.handshakes.finishing
	}
	return c.Conn.Write(p)
}

// EndHandshake must be called when the handshake is over, whether or not it succeeded. It may be called again.
func (c *PacedConn) EndHandshake() {
	if c.handshakes == nil {
		return
	}
	c.endTurn()
	if c.isLarge {
		c.handshakes.large.Release()
	}
	c.handshakes = nil
}

func (c *PacedConn) endTurn() {
	if c.held != nil {
		c.held.Release()
		c.held = nil
	}
}
