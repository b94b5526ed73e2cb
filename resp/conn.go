package resp

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"throttled/engine/call"
	"throttled/internal/fault"
)

const (
	// largeCommandTimeout is how long a client may hold shared memory for one command or transaction.
	largeCommandTimeout = 60 * time.Second

	// A client is lent to a lane after laneStreak reads in a row, each of at most laneDepth
	// quick calls and laneBytes. That makes the cost of lending small beside theirs.
	laneStreak = 64 / fault.Haste
)

// Short pipelines run a tenth faster in a lane, so on one processor it takes them too.
// On more they stay with their goroutines, which use all processors where lanes leave one.
var laneDepth, laneBytes = func() (int, int) {
	if runtime.GOMAXPROCS(0) == 1 {
		return 32, firstBuffer
	}
	return 8, 1 << 10
}()

// conn is one client. Its goroutine reads, runs what arrived as one batch, and writes.
type conn struct {
	server *Server
	socket *socket
	// stream is the socket, or TLS on top of it.
	stream net.Conn
	frames frames
	// work is held only from a read to its replies, so an idle client costs little.
	*work
	tx transaction
	// previous is the latest command: most clients send the same one again.
	previous *command

	id     int64
	opened time.Time
	login  login
	// ctx ends when another goroutine disconnects the client. Its cause is the error to send, if there is one.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// done ends the connection once what is pending is answered.
	done bool
	// timed says that largeCommandTimeout is running.
	timed  bool
	backup io.ReadCloser
	// direct says that readDirectly is at work.
	direct bool
	// streak counts towards laneStreak.
	streak int

	// sessionMutex is held to change the session, and by other connections to read it.
	sessionMutex sync.Mutex
	session
}

// session is what a client has said about itself.
type session struct {
	user                          user
	resp3                         bool
	name, library, libraryVersion string
}

func newConn(s *Server, tcp *net.TCPConn) *conn {
	c := &conn{server: s, socket: newSocket(tcp, &s.outputs), opened: time.Now()}
	c.stream, c.user = c.socket, s.firstUser()
	c.frames.loan.from, c.tx.loan.from, c.login.loan.from = &s.inputs, &s.inputs, &s.logins
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	return c
}

func (c *conn) serve() {
	defer c.close()
	if config := c.server.options.TLS; config != nil && !c.handshake(config) {
		return
	}
	if c.server.options.TLS == nil {
		c.readDirectly()
	}
	for !c.done {
		room := c.room()
		if room == nil {
			return
		}
		n, err := c.stream.Read(room)
		if c.received(n); err != nil {
			c.readFailed(err)
		}
	}
	if reason, ok := errors.AsType[*call.Error](context.Cause(c.ctx)); ok {
		c.fatal(reason)
	}
}

// disconnect ends the connection from any goroutine, wherever it is being served, and does not wait.
// No further command is run. The client is sent reason, unless that is nil.
func (c *conn) disconnect(reason *call.Error) {
	if reason == nil {
		c.cancel(nil)
	} else {
		c.cancel(reason)
	}
	c.socket.interrupt()
}

func (c *conn) isDisconnected() bool { return c.ctx.Err() != nil }

// readDirectly is the quick way to read, until the client first uses WAIT: that needs to read while it waits.
func (c *conn) readDirectly() {
	c.direct = true
	for !c.done && c.work == nil {
		c.socket.direct.readWhile(c.room, func(n int) bool {
			c.received(n)
			return !c.done && c.work == nil && c.streak < laneStreak
		})
		if c.done || c.work != nil || c.streak < laneStreak {
			break
		}
		c.server.lanes.lend(c)
		c.streak = 0
		c.received(0)
	}
	if c.direct = false; c.work != nil {
		c.flush()
		c.received(0)
	}
}

func (c *conn) handshake(config *tls.Config) bool {
	secured, err := secure(c.server.handshakes.Pace(c.ctx, c.socket), config)
	if err != nil {
		c.server.options.Logger.Debug("TLS handshake failed", "client", c.socket.RemoteAddr(), "error", err)
		return false
	}
	c.stream = secured
	return c.user == nobody || c.login.end()
}

// room returns where to read to, or nil once it has ended the connection.
func (c *conn) room() []byte {
	if c.user == nobody {
		c.frames.shrink()
	}
	room := c.frames.room(false)
	if c.user == nobody && !c.login.loan.cover(cap(c.frames.buffer)) {
		room = nil
	}
	if room == nil {
		c.fatal(errOverloaded)
	} else if borrowing := c.frames.loan.drawn+c.tx.loan.drawn > 0; borrowing != c.timed {
		var deadline time.Time
		if c.timed = borrowing; borrowing {
			deadline = time.Now().Add(largeCommandTimeout)
		}
		_ = c.socket.SetReadDeadline(deadline)
	}
	return room
}

// received runs the commands that n more bytes complete.
func (c *conn) received(n int) {
	c.frames.filled(n)
	if c.work == nil {
		c.acquireWork()
	}
	commands := int64(0)
	c.done = c.done || c.isDisconnected()
	for !c.done {
		if c.frames.walked == 0 && !c.tx.open {
			size, repeated := c.repeat(c.frames.buffer[c.frames.start:], maxBatchCalls)
			c.frames.start, commands = c.frames.start+size, commands+int64(repeated)
		}
		limit := maxCommand
		if c.user == nobody {
			limit = maxSmallCommand
		}
		c.frames.mayLoadRules = c.isAdmin() && !c.tx.open
		var err *call.Error
		if c.args, err = c.frames.next(c.args, limit); err != nil {
			c.fail(err)
			c.done = true
		}
		if len(c.args) == 0 {
			if !c.waits {
				break
			}
			c.flush() // more may be read while a call waits
			continue
		}
		if c.user == nobody && !c.login.countCommand() {
			c.fail(errLoginCommands)
			c.done = true
			break
		}
		commands++
		c.dispatch(c.args, c.frames.last, !c.frames.drained())
		if c.waits && c.direct {
			c.server.commands.Add(commands)
			return // readDirectly goes on from here
		}
		if c.heavy || len(c.pending) >= maxBatchCalls || len(c.local) >= freeShare || c.keysLoan.drawn > 0 {
			c.flush()
		}
	}
	c.flush()
	c.server.commands.Add(commands)
	c.releaseWork()
	if c.user == nobody {
		c.login.begin(c.disconnect) // RESET has taken back an earlier AUTH
	}
	small := commands > 0 && commands <= int64(laneDepth) && n <= laneBytes && cap(c.frames.buffer) <= freeShare
	if c.streak++; !small || c.tx.open || !c.frames.drained() {
		c.streak = 0
	}
	if commands > 0 && !c.tx.open && c.timed {
		c.timed = false // the large command is through, and the next gets its own time
		_ = c.socket.SetReadDeadline(time.Time{})
	}
}

func (c *conn) readFailed(err error) {
	if c.timed && !c.isDisconnected() && errors.Is(err, os.ErrDeadlineExceeded) {
		c.fatal(protocolError("a command or transaction over 64 KiB must arrive within 60 s"))
	}
	c.done = true
}

// fatal tells the client why its connection ends.
func (c *conn) fatal(err *call.Error) {
	_, _ = c.stream.Write(c.server.appendError(nil, err))
	c.done = true
}

func (c *conn) close() {
	c.frames.buffer, c.tx.queue = nil, nil
	c.frames.loan.repay()
	c.tx.loan.repay()
	c.endBackup()
	_ = c.stream.Close()
	c.login.end()
	c.server.dismiss(c)
	c.login.place.Release()
}

// update changes the session.
func (c *conn) update(change func(*session)) {
	c.sessionMutex.Lock()
	defer c.sessionMutex.Unlock()
	change(&c.session)
	if c.user != nobody && !c.login.end() {
		c.done = true
	}
}
