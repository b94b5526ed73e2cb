package socket

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// DirectIO reads and writes with raw system calls. The socket is non-blocking, so
// they can skip the bookkeeping that Go's scheduler does for a call that may block.
type DirectIO struct {
	raw syscall.RawConn
	// write is built once, and works on data and done, so that a write allocates nothing.
	write func(fd uintptr) bool
	data  []byte
	done  int
	// wrote says that the latest write went through.
	wrote bool
}

func (d *DirectIO) open(socket syscall.Conn) {
	d.raw, _ = socket.SyscallConn() // This fails only for a nil connection.
	d.write = func(fd uintptr) bool {
		d.done = transfer(unix.SYS_SENDTO, fd, d.data)
		return true
	}
}

// transfer makes the system call sendto or recvfrom. It returns how many bytes it moved, which is 0 if it failed.
func transfer(call, fd uintptr, p []byte) int {
	n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), syscall.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// tryWrite writes what the kernel will take at once. It reports no error, since the ordinary write of the rest will meet the same one.
func (d *DirectIO) tryWrite(p []byte) int {
	d.data, d.done = p, 0
	_ = d.raw.Write(d.write)
	d.data, d.wrote = nil, d.done > 0
	return d.done
}

// AwaitHangUp reads nothing. It returns true once the client has closed its
// end, or false at the read deadline.
func (d *DirectIO) AwaitHangUp() bool {
	return d.raw.Read(pollHangUp) == nil
}

// HasHungUp reports whether the client has closed its end by now. It reads nothing and does not wait.
func (d *DirectIO) HasHungUp() (closed bool) {
	_ = d.raw.Control(func(fd uintptr) { closed = pollHangUp(fd) })
	return closed
}

func pollHangUp(fd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
	return ready > 0
}

// ReadWhile reads into room and passes each count to got, until got returns
// false or a read fails. It reports no error, since the next ordinary read will meet the same one.
//
// An ordinary read must first fail before it may wait, which for a client that
// does not pipeline is one system call in three. Here the kernel says with each
// read whether more is queued. Waiting without a failed read is safe only
// within one call of raw.Read, so got runs inside it, and must not read.
func (d *DirectIO) ReadWhile(room func() []byte, got func(n int) bool) {
	var r queueReader
	if err := d.raw.Control(r.open); err != nil {
		return
	}
	into := room()
	read := func(fd uintptr) (ready bool) {
		n, drained, errno := r.read(fd, into)
		if errno == syscall.EAGAIN {
			return false
		}
		d.wrote = false
		into = nil
		if errno == 0 && n > 0 && got(n) {
			// This must come before any wait, since it gives back the memory of a large command.
			into = room()
		}
		// It is safe to wait only after a write has succeeded, because a reset that
		// arrived with the data shows only in a write or in another read.
		return into == nil || !drained || !d.wrote
	}
	for into != nil {
		if err := d.raw.Read(read); err != nil {
			return
		}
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
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_INQ, 1) // If this fails, no read reports an empty queue, which is only slower.
	r.message.Iov, r.message.Iovlen, r.message.Control = &r.vector, 1, (*byte)(unsafe.Pointer(&r.control))
}

func (r *queueReader) read(fd uintptr, into []byte) (n int, drained bool, errno syscall.Errno) {
	r.vector.Base, r.control.queued = &into[0], 1
	r.vector.SetLen(len(into))
	r.message.SetControllen(int(unsafe.Sizeof(r.control)))
	count, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, fd, uintptr(unsafe.Pointer(&r.message)), 0)
	return int(count), r.control.queued == 0, errno
}
