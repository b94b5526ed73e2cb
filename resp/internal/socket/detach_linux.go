package socket

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// detaching is held while a socket has two descriptors, so that all clients together need only one to spare.
var detaching sync.Mutex

// Detach takes the socket out of Go's poller, which would wake a thread for
// every packet. The only way to do so is to close it and keep a duplicate. It fails if the socket has
// a backlog or is being closed. Until Attach, only StopReadingAt, Interrupt and Abort may be called.
func (s *Socket) Detach() (Descriptor, bool) {
	detaching.Lock()
	defer detaching.Unlock()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.draining.Load() || s.interrupted {
		return 0, false
	}
	var fd int
	var err error
	controlErr := s.Direct.raw.Control(func(own uintptr) {
		fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	})
	if controlErr != nil || err != nil {
		return 0, false
	}
	_ = s.handle.Close()
	s.wakeEventLoop = func() { _ = unix.Shutdown(fd, unix.SHUT_RD) }
	return Descriptor(fd), true
}

// Attach undoes Detach. It wraps the descriptor in an os.File, since net.FileConn needs another descriptor and so can fail.
func (s *Socket) Attach(fd Descriptor) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.wakeEventLoop = nil
	s.handle = socketFile{os.NewFile(uintptr(fd), "client")}
	s.Direct.open(s.handle)
	_ = s.handle.SetReadDeadline(s.lastRead)
	if s.aborted {
		_ = s.handle.Close()
	}
}

// TryRead reads without waiting. It returns 0 if there is no input, if the input has ended, and on any error.
func (d Descriptor) TryRead(p []byte) int { return transfer(unix.SYS_RECVFROM, uintptr(d), p) }

// TryWrite writes what the kernel will take at once, and returns how much that was.
func (d Descriptor) TryWrite(p []byte) int { return transfer(unix.SYS_SENDTO, uintptr(d), p) }

type socketFile struct{ *os.File }

func (f socketFile) CloseWrite() error {
	raw, _ := f.SyscallConn() // This fails only for a nil file.
	return raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
}
