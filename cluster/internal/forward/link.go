package forward

import (
	"bufio"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

// link is one connection from a follower to the leader.
//
// The leader answers in order, so each reply belongs to the oldest batch in waiting. A provisional
// reply moves that batch to committing, whose outcomes come later, in their own order. Every batch
// that enters waiting gets exactly one outcome, from the goroutine of run. When the link fails, a
// batch whose frame never left outbox is NotApplied, and any other is Unknown. A link that has
// closed takes no batch and is never opened again.
//
// A connection for each batch would be simpler, but batches could then not share a write.
type link struct {
	leader raft.ServerAddress
	heavy  bool
	wake   chan struct{}
	closed atomic.Bool
	// received counts the reads that have brought something.
	received atomic.Uint64

	mutex sync.Mutex
	// waiting has the batches without a reply, oldest first. unsent counts those
	// at its end whose frames are still in outbox.
	waiting []*request
	unsent  int
	outbox  []byte
	// committing has the batches that have their results and wait for a commit, oldest first.
	committing []*request
}

// request is a batch on a link. since is the uptime at which it was queued, and size the length of
// its frame.
type request struct {
	batch *call.Batch
	since time.Duration
	size  int
	// done gets the outcome, after provisional if the results have come ahead of it.
	done chan replica.Outcome
}

var requestPool = sync.Pool{New: func() any { return &request{done: make(chan replica.Outcome, 2)} }}

// send queues a batch and waits for its outcome.
func (l *link) send(b *call.Batch) replica.Outcome {
	f := requestPool.Get().(*request)
	defer requestPool.Put(f)
	l.mutex.Lock()
	if l.closed.Load() || len(l.outbox) > replica.MaxOpenBytes {
		l.mutex.Unlock()
		return replica.NotApplied
	}
	f.batch, f.since = b, clock.Uptime()
	l.waiting, l.unsent = append(l.waiting, f), l.unsent+1
	start := len(l.outbox)
	l.outbox = appendFrame(l.outbox, b.AppendCalls)
	f.size = len(l.outbox) - start
	l.mutex.Unlock()
	select {
	case l.wake <- struct{}{}:
	default: // The writer has a wake-up already.
	}
	outcome := <-f.done
	if outcome != provisional {
		return outcome
	}
	b.AwaitCommit()
	return <-f.done
}

// run connects, reads replies until the connection fails, and then fails the batches that are
// left.
func (l *link) run(cluster Cluster, timeouts *timeout.Policy) {
	conn, err := cluster.DialLeader(l.leader)
	if err == nil {
		ended := make(chan struct{})
		go l.write(conn, ended)
		go l.watch(cluster, timeouts, conn, ended)
		l.read(conn)
		close(ended)
		_ = conn.Close()
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.closed.Store(true)
	for i, f := range l.waiting {
		if i < len(l.waiting)-l.unsent {
			f.done <- replica.Unknown
		} else {
			f.done <- replica.NotApplied
		}
	}
	for _, f := range l.committing {
		f.done <- replica.Unknown
	}
	l.waiting, l.committing, l.outbox = nil, nil, nil
}

// write sends the queued frames until ended is closed.
func (l *link) write(conn net.Conn, ended <-chan struct{}) {
	var frames []byte
	for {
		select {
		case <-ended:
			return
		case <-l.wake:
		}
		runtime.Gosched() // Yielding lets the other clients that are ready to run share this write.
		l.mutex.Lock()
		frames, l.outbox, l.unsent = l.outbox, recycle(frames), 0
		l.mutex.Unlock()
		if len(frames) == 0 {
			continue
		}
		if _, err := conn.Write(frames); err != nil {
			return // The reader fails too, after it has passed on the outcomes that did arrive.
		}
	}
}

// read gives each reply to its batch, and returns at the first error.
func (l *link) read(conn net.Conn) {
	in := bufio.NewReaderSize(countingReader{conn, &l.received}, linkBuffer)
	var frame []byte
	for {
		var err error
		frame, err = readFrame(in, frame)
		if err != nil || len(frame) == 0 || !l.deliver(frame[0], frame[1:]) {
			return
		}
	}
}

// deliver gives a reply to its batch, and reports false if there is none that it could belong to.
func (l *link) deliver(kind byte, results []byte) bool {
	f := l.takeOldest(kind >= settled)
	switch {
	case f == nil:
		return false
	case kind >= settled:
		f.done <- min(replica.Outcome(kind-settled), replica.Unknown)
	case hasResults(kind) && f.batch.ReadResults(results) != nil:
		f.done <- replica.Unknown
		return kind != provisional // Otherwise its outcome would be taken for another batch's.
	case kind == provisional:
		l.mutex.Lock()
		l.committing = append(l.committing, f)
		l.mutex.Unlock()
		f.done <- provisional
	default:
		f.done <- replica.Outcome(kind)
	}
	return true
}

// takeOldest removes the oldest batch that has been sent, from committing or else from waiting. It returns nil if there is none.
func (l *link) takeOldest(committing bool) *request {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	queue, unsent := &l.waiting, l.unsent
	if committing {
		queue, unsent = &l.committing, 0
	}
	if len(*queue) == unsent {
		return nil
	}
	oldest := (*queue)[0]
	*queue = (*queue)[1:]
	return oldest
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

// watch ends a link whose leader has been replaced or makes no progress. Any bytes from the leader
// count as progress, and so does a health check that says that it is busy with a large write.
func (l *link) watch(cluster Cluster, timeouts *timeout.Policy, conn net.Conn, ended <-chan struct{}) {
	ticker := time.NewTicker(timeout.RetryPause)
	defer ticker.Stop()
	var deposedFor, progressAt time.Duration
	var received uint64
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		leader := cluster.Leader()
		if leader != "" && leader != l.leader {
			deposedFor += timeout.RetryPause
		}
		if reads := l.received.Load(); reads != received {
			received, progressAt = reads, clock.Uptime()
		} else if health := cluster.Health(l.leader); health.Busy {
			progressAt = max(progressAt, health.At)
		}
		l.mutex.Lock()
		end := deposedFor > 0
		if len(l.waiting)+len(l.committing) > 0 {
			end = deposedFor > timeouts.Deposed() || l.overdue(progressAt, timeouts.Link(), leader == l.leader)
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
func (l *link) overdue(progressAt, allowed time.Duration, leads bool) bool {
	queue := l.committing
	if len(queue) == 0 {
		queue = l.waiting
	}
	oldest, now := queue[0], clock.Uptime()
	if leads && l.heavy {
		allowed *= heavyFactor
	}
	if leads {
		allowed += timeout.TransferTime(oldest.size)
	}
	return now-max(oldest.since, progressAt) > allowed || now-oldest.since > allowed+timeout.MaxQueueing
}
