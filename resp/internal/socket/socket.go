// Package socket owns a client's TCP connection: the backlog of replies that the client has not read,
// the system calls that bypass Go's poller, and the epoll sets of event loops. It moves
// bytes, and knows nothing of commands or replies.
package socket

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"throttled/resp/internal/budget"
)

const (
	// maxBacklog bounds the replies that wait for one client.
	maxBacklog = 32 << 20
	// writeTimeout is how long a client may take to read backlogChunk bytes.
	writeTimeout = 60 * time.Second
	backlogChunk = 32 << 10
	// lingerTime is how long a closing connection discards what its client still sends.
	lingerTime = 200 * time.Millisecond
)

// MaxReady is the most sockets that a Poller reports at a time.
const MaxReady = 64

// Descriptor is a socket that has been detached from Go's poller, for an event loop to read and write.
type Descriptor int32

// Socket is a TCP connection whose writes rarely wait for the client.
//
// Many clients send a whole pipeline before they read any of it. A server that
// stopped reading when its replies backed up would deadlock with them, so
// replies that the kernel will not take go to a backlog, which a goroutine
// drains. Only when that is full does a write wait.
type Socket struct {
	// handle is replaced, under the mutex, by each call of Attach.
	handle
	Direct        DirectIO
	local, remote net.Addr

	// draining says that the goroutine that drains the backlog is running. Only it may write meanwhile.
	draining atomic.Bool

	mutex    sync.Mutex
	progress sync.Cond
	backlog  [][]byte
	queued   int
	memory   budget.Reservation
	failure  error
	// lastRead is the read deadline that nothing may extend.
	lastRead time.Time
	// interrupted says that the client is being disconnected, and aborted that its socket has been closed for it.
	interrupted, aborted bool
	// wakeEventLoop is set while the socket is detached. It ends the input, so that the event loop gives the socket back.
	wakeEventLoop func()
}

// handle is a socket that Go's poller watches.
type handle interface {
	io.ReadWriteCloser
	syscall.Conn
	CloseWrite() error
	SetDeadline(time.Time) error
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
}

// New wraps a connection. Its backlog draws on outputs once it is large.
func New(tcp *net.TCPConn, outputs *budget.Budget) *Socket {
	s := &Socket{handle: tcp, local: tcp.LocalAddr(), remote: tcp.RemoteAddr(), memory: outputs.NewReservation()}
	s.progress.L = &s.mutex
	s.Direct.open(tcp)
	return s
}

// LocalAddr returns the server's address.
func (s *Socket) LocalAddr() net.Addr { return s.local }

// RemoteAddr returns the client's address.
func (s *Socket) RemoteAddr() net.Addr { return s.remote }

// Write sends p, or copies what the kernel will not take to the backlog. It waits only if the backlog is full.
func (s *Socket) Write(p []byte) (int, error) {
	written := 0
	if !s.draining.Load() {
		written = s.Direct.tryWrite(p)
		if written == len(p) {
			return written, nil
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for written < len(p) && s.failure == nil {
		chunk := p[written:min(written+backlogChunk, len(p))]
		if s.queued+len(chunk) > maxBacklog || !s.memory.Resize(s.queued+len(chunk)) {
			s.progress.Wait()
			continue
		}
		// Small writes are joined, but never to the first chunk, which may be in the middle of being written.
		if last := len(s.backlog) - 1; last > 0 && len(s.backlog[last])+len(chunk) <= backlogChunk {
			s.backlog[last] = append(s.backlog[last], chunk...)
		} else {
			s.backlog = append(s.backlog, append([]byte(nil), chunk...))
		}
		s.queued, written = s.queued+len(chunk), written+len(chunk)
		wasDraining := s.draining.Swap(true)
		if !wasDraining {
			go s.drain()
		}
	}
	return written, s.failure
}

func (s *Socket) drain() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.backlog) > 0 && s.failure == nil {
		chunk := s.backlog[0]
		s.mutex.Unlock()
		_ = s.SetWriteDeadline(time.Now().Add(writeTimeout))
		_, err := s.handle.Write(chunk)
		s.mutex.Lock()
		s.backlog[0] = nil
		s.backlog, s.queued, s.failure = s.backlog[1:], s.queued-len(chunk), err
		s.memory.Resize(s.queued)
		s.progress.Broadcast()
	}
	if s.failure != nil {
		// Closing ends any read in progress and waits for it, so it cannot be done under the mutex.
		go s.Abort()
	}
	_ = s.SetWriteDeadline(time.Time{})
	s.backlog, s.queued = nil, 0
	s.memory.Release()
	s.draining.Store(false)
}

// SetReadDeadline never moves the deadline past the one that StopReadingAt set.
func (s *Socket) SetReadDeadline(deadline time.Time) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.lastRead.IsZero() && (deadline.IsZero() || deadline.After(s.lastRead)) {
		deadline = s.lastRead
	}
	return s.handle.SetReadDeadline(deadline)
}

// StopReadingAt sets a read deadline that cannot be extended. Any goroutine may call it.
func (s *Socket) StopReadingAt(deadline time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.lastRead.IsZero() || deadline.Before(s.lastRead) {
		s.lastRead = deadline
		_ = s.handle.SetReadDeadline(deadline)
	}
}

// Interrupt ends all reading at once, from any goroutine. The last replies have lingerTime to be written.
func (s *Socket) Interrupt() {
	s.StopReadingAt(time.Now())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.interrupted = true
	if s.wakeEventLoop != nil {
		s.wakeEventLoop()
	}
	time.AfterFunc(lingerTime, s.Abort)
}

// Abort cuts the client off, from any goroutine.
func (s *Socket) Abort() {
	s.mutex.Lock()
	s.aborted = true
	open := s.handle
	s.mutex.Unlock()
	_ = open.Close()
}

// Close delivers the backlog, lingers and closes. It does not linger if the
// socket was interrupted, because a new client may be waiting for its place.
func (s *Socket) Close() error {
	s.mutex.Lock()
	for s.draining.Load() {
		s.progress.Wait()
	}
	interrupted := s.interrupted
	s.mutex.Unlock()
	if !interrupted {
		Linger(s.handle)
	}
	return s.handle.Close()
}

// Linger ends the replies, and discards for a moment what the client still sends.
// Closing over unread input would reset the connection, which can destroy the last replies.
func Linger(open handle) {
	_ = open.CloseWrite()
	_ = open.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.Copy(io.Discard, open)
}
