package cluster

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
)

// A link carries a follower's batches to the leader, and their outcomes back
// in the same order. Each is a frame: a length u32, then the calls, or the
// outcome and the results.
const (
	frameHeader = 4
	// maxFrame is above the largest transaction and the largest listing.
	maxFrame   = 256 << 20
	linkBuffer = 64 << 10

	// heavyPatience is how many times longer a listing or a load is waited for.
	heavyPatience = 5
	maxLinks      = 8
)

// forwarder shares a few links among all clients. The zero value is ready.
type forwarder struct {
	turn  atomic.Uint32
	slots [maxLinks]linkSlot
	// heavy keeps listings, loads and look-ups from holding up ordinary calls, or each other.
	heavy [call.Workloads]linkSlot
	// large does the same for large writes.
	large linkSlot
}

type linkSlot struct {
	mutex sync.Mutex
	link  *link
}

func (f *forwarder) forward(n *Node, leader raft.ServerAddress, b *call.Batch) outcome {
	// The leader runs each link on one core.
	slot, heavy := &f.slots[f.turn.Add(1)%uint32(min(maxLinks, max(1, runtime.NumCPU()/2)))], b.Has(call.Heavy)
	if isLarge(b) {
		slot = &f.large
	} else if heavy {
		slot = &f.heavy[b.Workload()]
	}
	slot.mutex.Lock()
	if slot.link == nil || slot.link.leader != leader || slot.link.closed.Load() {
		slot.link = &link{leader: leader, heavy: heavy || slot == &f.large, wake: make(chan struct{}, 1)}
		go slot.link.run(n)
	}
	l := slot.link
	slot.mutex.Unlock()
	result := l.send(b)
	if result == unknown && !b.Has(call.Writes) {
		return notApplied
	}
	return result
}

// link is the follower's end.
type link struct {
	leader raft.ServerAddress
	heavy  bool
	wake   chan struct{}
	closed atomic.Bool
	// received counts the reads that have brought something.
	received atomic.Uint64

	mutex sync.Mutex
	// waiting is oldest first. The frames of the last unsent of them are in outbox.
	waiting []*forwarded
	unsent  int
	outbox  []byte
}

type forwarded struct {
	batch   *call.Batch
	since   time.Duration
	size    int
	outcome chan outcome
}

var forwardeds = sync.Pool{New: func() any { return &forwarded{outcome: make(chan outcome, 1)} }}

func (l *link) send(b *call.Batch) outcome {
	f := forwardeds.Get().(*forwarded)
	defer forwardeds.Put(f)
	l.mutex.Lock()
	if l.closed.Load() || len(l.outbox) > maxOpenBytes {
		l.mutex.Unlock()
		return notApplied
	}
	f.batch, f.since = b, uptime()
	l.waiting, l.unsent = append(l.waiting, f), l.unsent+1
	start := len(l.outbox)
	l.outbox = appendFrame(l.outbox, b.AppendCalls)
	f.size = len(l.outbox) - start
	l.mutex.Unlock()
	nudge(l.wake)
	return <-f.outcome
}

func appendFrame(dst []byte, appendBody func([]byte) []byte) []byte {
	start := len(dst)
	dst = appendBody(append(dst, make([]byte, frameHeader)...))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-frameHeader))
	return dst
}

// readFrame reuses buffer, unless that has grown large.
func readFrame(in *bufio.Reader, buffer []byte) ([]byte, error) {
	header, err := in.Peek(frameHeader)
	if err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(header))
	if size > maxFrame {
		return nil, errors.New("the frame is too large")
	}
	_, _ = in.Discard(frameHeader)
	buffer = slices.Grow(recycle(buffer), size)[:size]
	_, err = io.ReadFull(in, buffer)
	return buffer, err
}

func recycle(buffer []byte) []byte {
	if cap(buffer) > 16*linkBuffer {
		return nil
	}
	return buffer[:0]
}

// run is the life of a link. It alone gives batches their outcomes.
func (l *link) run(n *Node) {
	conn, _, err := n.network.dial(n.ctx, l.leader, hello{Purpose: forCalls})
	if err == nil {
		ended := make(chan struct{})
		go l.write(conn, ended)
		go l.watch(n, conn, ended)
		l.read(conn)
		close(ended)
		_ = conn.Close()
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed.Store(true)
	for i, f := range l.waiting {
		if i < len(l.waiting)-l.unsent {
			f.outcome <- unknown
		} else {
			f.outcome <- notApplied
		}
	}
	l.waiting, l.outbox = nil, nil
}

func (l *link) write(conn net.Conn, ended <-chan struct{}) {
	var frames []byte
	for {
		select {
		case <-ended:
			return
		case <-l.wake:
		}
		runtime.Gosched() // the clients that are ready to run share this write
		l.mutex.Lock()
		frames, l.outbox, l.unsent = l.outbox, recycle(frames), 0
		l.mutex.Unlock()
		if len(frames) == 0 {
			continue
		}
		if _, err := conn.Write(frames); err != nil {
			return // the read fails too, once it has had the outcomes that did arrive
		}
	}
}

func (l *link) read(conn net.Conn) {
	in := bufio.NewReaderSize(countingReader{conn, &l.received}, linkBuffer)
	var frame []byte
	for {
		var err error
		if frame, err = readFrame(in, frame); err != nil || len(frame) == 0 {
			return
		}
		l.mutex.Lock()
		if len(l.waiting) == l.unsent {
			l.mutex.Unlock()
			return
		}
		f := l.waiting[0]
		l.waiting = l.waiting[1:]
		l.mutex.Unlock()
		result := min(outcome(frame[0]), unknown)
		if result == answered && f.batch.ReadResults(frame[1:]) != nil {
			result = unknown
		}
		f.outcome <- result
	}
}

// countingReader counts the reads that bring something.
type countingReader struct {
	io.Reader
	reads *atomic.Uint64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.reads.Add(1)
	}
	return n, err
}

// watch ends a link whose leader has been replaced or makes no progress. Bytes
// from the leader are progress, and so is its word that it is busy with a large write.
func (l *link) watch(n *Node, conn net.Conn, ended <-chan struct{}) {
	ticker := time.NewTicker(retryPause)
	defer ticker.Stop()
	var deposedFor, progressAt time.Duration
	var received uint64
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		leader, _ := n.raft.LeaderWithID()
		if leader != "" && leader != l.leader {
			deposedFor += retryPause
		}
		if reads := l.received.Load(); reads != received {
			received, progressAt = reads, uptime()
		} else if seen := n.sight(raft.Server{Address: l.leader}); seen.Busy {
			progressAt = max(progressAt, seen.at)
		}
		l.mutex.Lock()
		end := deposedFor > 0
		if len(l.waiting) > 0 {
			end = deposedFor > n.timeouts.deposed() || l.overdue(progressAt, n.timeouts.link(), leader == l.leader)
		}
		if end {
			l.closed.Store(true)
		}
		l.mutex.Unlock()
		if end {
			_ = conn.SetDeadline(time.Unix(1, 0))
			return
		}
	}
}

// overdue reports whether the oldest batch has waited too long. Large work gets
// more time only while its leader is still known to lead. The mutex is held.
func (l *link) overdue(progressAt, timeout time.Duration, leads bool) bool {
	oldest, now := l.waiting[0], uptime()
	if leads && l.heavy {
		timeout *= heavyPatience
	}
	if leads {
		timeout += transferTime(oldest.size)
	}
	return now-max(oldest.since, progressAt) > timeout || now-oldest.since > timeout+longestQueueing
}
