package resp

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// detaching is held while a socket has two descriptors, so that all clients together need only one to spare.
var detaching sync.Mutex

// detach takes the socket out of Go's poller, which would wake a thread for
// every packet. The only way is to close it and keep a copy. Until attach, s may only be stopped.
func (s *socket) detach() (fd int, ok bool) {
	detaching.Lock()
	defer detaching.Unlock()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.draining.Load() || s.interrupted {
		return 0, false
	}
	var err error
	if s.direct.raw.Control(func(own uintptr) {
		fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	}) != nil || err != nil {
		return 0, false
	}
	_ = s.handle.Close()
	s.wakeLane = func() { _ = unix.Shutdown(fd, unix.SHUT_RD) }
	return fd, true
}

// attach undoes detach. It makes a file of fd, since net.FileConn needs another descriptor and so can fail.
func (s *socket) attach(fd int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.wakeLane = nil
	s.handle = socketFile{os.NewFile(uintptr(fd), "client")}
	s.direct.open(s.handle)
	_ = s.handle.SetReadDeadline(s.lastRead)
	if s.aborted {
		_ = s.handle.Close()
	}
}

type socketFile struct{ *os.File }

func (f socketFile) CloseWrite() error {
	raw, _ := f.SyscallConn() // fails only for a nil file
	return raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
}
