package resp

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// directIO makes system calls on a socket that cannot block, and so spares
// them the scheduler's bookkeeping for calls that can.
type directIO struct {
	raw syscall.RawConn
	// write is built once, and works on data and done, so that a write allocates nothing.
	write func(fd uintptr) bool
	data  []byte
	done  int
}

func (d *directIO) open(tcp *net.TCPConn) {
	d.raw, _ = tcp.SyscallConn() // fails only for a nil connection
	d.write = func(fd uintptr) bool {
		n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDTO, fd,
			uintptr(unsafe.Pointer(unsafe.SliceData(d.data))), uintptr(len(d.data)), syscall.MSG_NOSIGNAL, 0, 0)
		if errno == 0 {
			d.done = int(n)
		}
		return true
	}
}

// tryWrite writes what the kernel will take at once. Whatever stops it is met again by the write of the rest.
func (d *directIO) tryWrite(p []byte) int {
	d.data, d.done = p, 0
	_ = d.raw.Write(d.write)
	d.data = nil
	return d.done
}

// awaitHangUp reads nothing. It returns true once the client has closed its
// end, or false at the read deadline.
func (d *directIO) awaitHangUp() bool {
	return d.raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
		return ready > 0
	}) == nil
}
