package resp

import (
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
	// wrote says that the latest write went through.
	wrote bool
}

func (d *directIO) open(socket syscall.Conn) {
	d.raw, _ = socket.SyscallConn() // fails only for a nil connection
	d.write = func(fd uintptr) bool {
		d.done = transfer(unix.SYS_SENDTO, fd, d.data)
		return true
	}
}

// transfer is sendto or recvfrom. It returns the bytes that it moved: none, if it failed.
func transfer(call, fd uintptr, p []byte) int {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), syscall.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// tryWrite writes what the kernel will take at once. Whatever stops it is met again by the write of the rest.
func (d *directIO) tryWrite(p []byte) int {
	d.data, d.done = p, 0
	_ = d.raw.Write(d.write)
	d.data, d.wrote = nil, d.done > 0
	return d.done
}

// awaitHangUp reads nothing. It returns true once the client has closed its
// end, or false at the read deadline.
func (d *directIO) awaitHangUp() bool {
	return d.raw.Read(pollHangUp) == nil
}

// hasHungUp reports whether the client has closed its end by now. It reads nothing and does not wait.
func (d *directIO) hasHungUp() (closed bool) {
	_ = d.raw.Control(func(fd uintptr) { closed = pollHangUp(fd) })
	return closed
}

func pollHangUp(fd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return ready > 0
}

// readWhile reads into room and passes each count to got, until got returns
// false or a read fails. The next ordinary read then meets the same end.
//
// An ordinary read must first fail before it may wait, which for a client that
// does not pipeline is one system call in three. Here the kernel says with each
// read whether more is queued. Waiting without a failed read is safe only
// within one call of raw.Read, so got runs inside it, and must not read.
func (d *directIO) readWhile(room func() []byte, got func(n int) bool) {
	var r queueReader
	if d.raw.Control(r.open) != nil {
		return
	}
	into := room()
	read := func(fd uintptr) (ready bool) {
		n, drained, errno := r.read(fd, into)
		if errno == syscall.EAGAIN {
			return false
		}
		d.wrote = false
		if into = nil; errno == 0 && n > 0 && got(n) {
			into = room() // before any wait, since it gives back the memory of a large command
		}
		// A reset that came with the data shows only in a write, or in another read.
		return into == nil || !drained || !d.wrote
	}
	for into != nil && d.raw.Read(read) == nil {
	}
}

// queueReader reads with TCP_INQ, which tells how much is still queued. The end of the stream counts as a byte.
type queueReader struct {
	message syscall.Msghdr
	vector  syscall.Iovec
	control struct {
		syscall.Cmsghdr
		queued int32
	}
}

func (r *queueReader) open(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) // without it no read counts as the last
	r.message.Iov, r.message.Iovlen, r.message.Control = &r.vector, 1, (*byte)(unsafe.Pointer(&r.control))
}

func (r *queueReader) read(fd uintptr, into []byte) (n int, drained bool, errno syscall.Errno) {
	r.vector.Base, r.control.queued = &into[0], 1
	r.vector.SetLen(len(into))
	r.message.SetControllen(int(unsafe.Sizeof(r.control)))
	count, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&r.message)), 0)
	return int(count), r.control.queued == 0, errno
}
