package resp

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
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

// socket is a TCP connection whose writes rarely wait for the client.
//
// Many clients send a whole pipeline before they read any of it. A server that
// stopped reading when its replies backed up would deadlock with them, so
// replies that the kernel will not take go to a backlog, which a goroutine
// drains. Only when that is full does a write wait.
type socket struct {
	// handle is replaced, under the mutex, each time that a lane gives the socket back.
	handle
	direct        directIO
	local, remote net.Addr

	// draining says that the goroutine runs, and that it alone may write.
	draining atomic.Bool

	mutex    sync.Mutex
	progress sync.Cond
	backlog  [][]byte
	queued   int
	loan     loan
	failure  error
	// lastRead is the read deadline that nothing may extend.
	lastRead time.Time
	// interrupted says that the client is being disconnected, and aborted that its socket has been closed for it.
	interrupted, aborted bool
	// wakeLane is set while a lane has the socket, and makes the lane give it back.
	wakeLane func()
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

func newSocket(tcp *net.TCPConn, outputs *budget) *socket {
	s := &socket{handle: tcp, local: tcp.LocalAddr(), remote: tcp.RemoteAddr(), loan: loan{from: outputs}}
	s.progress.L = &s.mutex
	s.direct.open(tcp)
	return s
}

func (s *socket) LocalAddr() net.Addr  { return s.local }
func (s *socket) RemoteAddr() net.Addr { return s.remote }

func (s *socket) Write(p []byte) (int, error) {
	written := 0
	if !s.draining.Load() {
		if written = s.direct.tryWrite(p); written == len(p) {
			return written, nil
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for written < len(p) && s.failure == nil {
		chunk := p[written:min(written+backlogChunk, len(p))]
		if s.queued+len(chunk) > maxBacklog || !s.loan.cover(s.queued+len(chunk)) {
			s.progress.Wait()
			continue
		}
		// The first chunk may be in the middle of being written.
		if last := len(s.backlog) - 1; last > 0 && len(s.backlog[last])+len(chunk) <= backlogChunk {
			s.backlog[last] = append(s.backlog[last], chunk...)
		} else {
			s.backlog = append(s.backlog, append([]byte(nil), chunk...))
		}
		s.queued, written = s.queued+len(chunk), written+len(chunk)
		if !s.draining.Swap(true) {
			go s.drain()
		}
	}
	return written, s.failure
}

func (s *socket) drain() {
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
		s.loan.cover(s.queued)
		s.progress.Broadcast()
	}
	if s.failure != nil {
		go s.abort() // which ends a read, and waits for it
	}
	_ = s.SetWriteDeadline(time.Time{})
	s.backlog, s.queued = nil, 0
	s.loan.repay()
	s.draining.Store(false)
}

// SetReadDeadline never moves the deadline past the one that stopReadingAt set.
func (s *socket) SetReadDeadline(deadline time.Time) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.lastRead.IsZero() && (deadline.IsZero() || deadline.After(s.lastRead)) {
		deadline = s.lastRead
	}
	return s.handle.SetReadDeadline(deadline)
}

func (s *socket) stopReadingAt(deadline time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.lastRead.IsZero() || deadline.Before(s.lastRead) {
		s.lastRead = deadline
		_ = s.handle.SetReadDeadline(deadline)
	}
}

// interrupt ends all reading at once, from any goroutine. The last replies have lingerTime to be written.
func (s *socket) interrupt() {
	s.stopReadingAt(time.Now())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.interrupted = true
	if s.wakeLane != nil {
		s.wakeLane()
	}
	time.AfterFunc(lingerTime, s.abort)
}

// abort cuts the client off, from any goroutine.
func (s *socket) abort() {
	s.mutex.Lock()
	s.aborted = true
	open := s.handle
	s.mutex.Unlock()
	_ = open.Close()
}

// Close delivers the backlog first. It lingers, unless the socket was interrupted: a new client may be waiting for its place.
func (s *socket) Close() error {
	s.mutex.Lock()
	for s.draining.Load() {
		s.progress.Wait()
	}
	interrupted := s.interrupted
	s.mutex.Unlock()
	if !interrupted {
		linger(s.handle)
	}
	return s.handle.Close()
}
