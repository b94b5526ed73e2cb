package socket

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Poller is an epoll set, which tells an event loop which detached sockets have input.
// Any goroutine may add and remove sockets while another one waits.
type Poller struct{ epoll int }

// NewPoller returns an empty set, which must be closed.
func NewPoller() (Poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return Poller{epoll}, err
}

// Add starts to watch a socket.
func (p Poller) Add(d Descriptor) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, int(d), &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(d)})
}

// Remove stops watching a socket.
func (p Poller) Remove(d Descriptor) {
	_ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, int(d), nil) // This fails only for a socket that is not in the set.
}

// Wait appends up to MaxReady sockets that have input or have been closed. If there are none, it waits for up to timeout.
func (p Poller) Wait(ready []Descriptor, timeout time.Duration) []Descriptor {
	var events [MaxReady]unix.EpollEvent
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.EpollWait(p.epoll, events[:], int(timeout.Milliseconds()))
	}
	for _, event := range events[:max(n, 0)] {
		ready = append(ready, Descriptor(event.Fd))
	}
	return ready
}

// Close frees the set. It does not close the sockets in it.
func (p Poller) Close() { _ = unix.Close(p.epoll) }
