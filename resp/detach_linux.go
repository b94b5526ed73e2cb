package resp

import (
	"os"

	"golang.org/x/sys/unix"
)

// detach takes the socket out of Go's poller, which would wake a thread for
// every packet. The only way is to close it and keep a copy. Until attach, s may only be stopped.
func (s *socket) detach() (fd int, ok bool) {
	if s.draining.Load() {
		return 0, false
	}
	var err error
	if s.direct.raw.Control(func(own uintptr) {
		fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	}) != nil || err != nil {
		return 0, false
	}
	_ = s.handle.Close()
	return fd, true
}

// attach undoes detach. It makes a file of fd, since net.FileConn needs another descriptor and so can fail.
func (s *socket) attach(fd int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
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
