package resp

import (
	"cmp"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A lane serves many clients that send a call or two at a time, from one
// goroutine. The calls that have arrived from all of them make one batch, so
// they share its costs as a pipeline does, and no goroutine is woken for a call.
//
// A connection's own goroutine lends it to a lane, and sleeps until it is given
// back. That happens at anything but whole, quick calls, and before any of those
// bytes have been acted on. So a lane has no errors, backlog or time-outs to see to.
type lane struct {
	// cramped says that Go has one processor, so the lane must add its own while it serves.
	// A second one all the time would make pipelines on one core take turns by the kernel's long slices.
	cramped bool
	// idle and patience are laneIdle and lanePatience, except in tests.
	idle, patience time.Duration

	mutex sync.Mutex
	// seats is nil, and epoll is closed, unless a goroutine is in serve.
	seats map[int32]*seat
	epoll int
}

// seat is a connection that a lane has.
type seat struct {
	*conn
	fd int
	// calls is how many of the present round's are this client's.
	calls int
	// unsent is replies that the kernel would not take.
	unsent   []byte
	returned chan struct{}
}

const (
	// laneIdle is how long a lane waits for a call before it gives everyone back.
	laneIdle = 100 * time.Millisecond
	// lanePatience is how long it waits for a round, before it goes on without those who are in that.
	lanePatience = 10 * time.Millisecond
	// maxReady is how many clients are read at a time, and maxRound about how many calls make a round.
	maxReady, maxRound = 64, 4096
)

type lanes []*lane

// newLanes leaves a processor to all else, since a lane keeps its own even while it waits.
func newLanes() (all lanes) {
	processors := runtime.GOMAXPROCS(0)
	for range max(1, processors-1) {
		all = append(all, &lane{cramped: processors == 1, idle: laneIdle, patience: lanePatience})
	}
	return all
}

// lend has a lane serve c for as long as it can. What it has read and not acted on is left in c.frames.
func (all lanes) lend(c *conn) {
	fd, ok := c.socket.detach()
	if !ok {
		return
	}
	s := &seat{conn: c, fd: fd, returned: make(chan struct{})}
	if slices.MinFunc(all, func(a, b *lane) int { return cmp.Compare(a.size(), b.size()) }).admit(s) {
		<-s.returned
	}
	c.socket.attach(fd)
	c.send(s.unsent)
}

func (l *lane) size() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.seats)
}

func (l *lane) admit(s *seat) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.seats == nil {
		epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return false
		}
		if l.epoll, l.seats = epoll, map[int32]*seat{}; l.cramped {
			runtime.GOMAXPROCS(2)
		}
		go l.serve(s.server, false)
	}
	if unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(s.fd)}) != nil {
		return false
	}
	l.seats[int32(s.fd)] = s
	return true
}

// serve runs rounds until the lane is idle, or one takes so long that another goroutine has gone on.
// slow says that the last round had to wait.
func (l *lane) serve(server *Server, slow bool) {
	r := newRound(server, l)
	ready := make([]*seat, 0, maxReady)
	for {
		if ready = l.await(ready[:0], l.idle); len(ready) == 0 || server.isClosing() {
			l.disband()
			return
		}
		// A round that waits for a disk or a peer costs much the same at any size, so it takes all that it can get.
		for r.gather(ready) && slow && len(r.pending) < maxRound {
			ready = l.await(ready[:0], 0)
		}
		var overtaken bool
		if slow, overtaken = r.finish(); overtaken {
			return
		}
	}
}

// await appends the clients that have sent something.
func (l *lane) await(ready []*seat, timeout time.Duration) []*seat {
	var events [maxReady]unix.EpollEvent
	n, err := 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.EpollWait(l.epoll, events[:], int(timeout.Milliseconds()))
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, event := range events[:max(n, 0)] {
		ready = append(ready, l.seats[event.Fd])
	}
	return ready
}

// remove takes a seat out of the lane, and leaves it to the caller to give back.
func (l *lane) remove(s *seat) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_ = unix.EpollCtl(l.epoll, unix.EPOLL_CTL_DEL, s.fd, nil) // fails only for one that is not in it
	delete(l.seats, int32(s.fd))
}

func (l *lane) giveBack(s *seat) {
	l.remove(s)
	close(s.returned)
}

func (l *lane) disband() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	_ = unix.Close(l.epoll)
	for _, s := range l.seats {
		close(s.returned)
	}
	l.seats = nil
	if l.cramped {
		runtime.GOMAXPROCS(1)
	}
}
