package resp

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"throttled/internal/fault"
	"throttled/resp/internal/socket"
	"throttled/resp/internal/wire"
)

const (
	// smallReadsToJoin is how many small reads in a row move a client to an
	// event loop. It is enough to make the cost of moving small beside theirs.
	smallReadsToJoin = 64 / fault.Haste
	// loopIdleTime is how long an event loop waits for input before it gives back all its clients and stops.
	loopIdleTime = 100 * time.Millisecond
	// slowBatchTime is how long a batch may run before its event loop goes on without the clients in it.
	slowBatchTime = 10 * time.Millisecond
	// maxSharedCalls is about the most calls in a batch of an event loop.
	maxSharedCalls = 4096
)

// eventLoops is all the event loops of a server.
type eventLoops struct {
	all []*eventLoop
	// maxCommands and maxBytes bound what an event loop takes from one client for one batch.
	maxCommands, maxBytes int
}

// newEventLoops leaves one processor to everything else, because a loop keeps its own even while it waits.
func newEventLoops(s *Server) eventLoops {
	processors := cmp.Or(s.options.Processors, runtime.GOMAXPROCS(0))
	loops := eventLoops{maxCommands: 8, maxBytes: 1 << 10}
	if processors == 1 {
		// Short pipelines run a tenth faster in an event loop. With more processors
		// they stay with their goroutines all the same, because those can use every processor.
		loops.maxCommands, loops.maxBytes = 32, wire.FirstBuffer
	}
	for range max(1, processors-1) {
		loops.all = append(loops.all, &eventLoop{server: s, idleTime: loopIdleTime, slowBatchTime: slowBatchTime})
	}
	return loops
}

// isSmallRead reports whether an event loop would take that many commands and bytes at once.
func (ls *eventLoops) isSmallRead(commands, size int) bool {
	return commands > 0 && commands <= ls.maxCommands && size <= ls.maxBytes
}

// serve has the least busy event loop serve c, and returns when the loop gives
// it back. Whatever the loop has read and not acted on is then in c.input.
func (ls *eventLoops) serve(c *conn) {
	descriptor, ok := c.socket.Detach()
	if !ok {
		return
	}
	client := newLoopClient(c, descriptor)
	loop := slices.MinFunc(ls.all, func(a, b *eventLoop) int { return cmp.Compare(a.size(), b.size()) })
	if loop.add(client) {
		<-client.returned
	}
	c.socket.Attach(descriptor)
	c.send(client.unsent)
}

// eventLoop serves many clients that send a call or two at a time, from one goroutine. The calls that
// have arrived from all of them make one batch, so they share its costs as the calls of a pipeline
// do. With a goroutine for each client, every such call would cost a wake-up and a batch of its own.
//
// A connection's own goroutine hands it to a loop, and sleeps until it is given back. The loop gives it
// back at the first thing that it may not serve, before parsing that: a command that is not quick, a frame
// that is not whole, or the end of the input. So a loop has no backlogs, time-outs or closing to deal with.
type eventLoop struct {
	server *Server
	// idleTime and slowBatchTime are the constants, except in tests.
	idleTime, slowBatchTime time.Duration

	mutex sync.Mutex
	// clients is nil, and poller is closed, unless the loop is running.
	clients map[socket.Descriptor]*loopClient
	poller  socket.Poller
	// quickClients counts those whose latest calls did not wait for a commit.
	quickClients atomic.Int32
}

// loopClient is a connection while an event loop has it.
type loopClient struct {
	conn       *conn
	descriptor socket.Descriptor
	// inBatch says that the client has commands in the present batch, and section where they are.
	inBatch bool
	section section
	// unsent is replies that the kernel would not take. The connection's own goroutine sends them.
	unsent []byte
	// returned is closed to give the connection back to that goroutine.
	returned chan struct{}
}

func newLoopClient(c *conn, descriptor socket.Descriptor) *loopClient {
	return &loopClient{conn: c, descriptor: descriptor, returned: make(chan struct{})}
}

func (l *eventLoop) size() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return len(l.clients)
}

// add takes a client into the loop, which it starts if it is not running. It reports whether it could.
func (l *eventLoop) add(client *loopClient) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.clients == nil {
		poller, err := socket.NewPoller()
		if err != nil {
			return false
		}
		l.poller, l.clients = poller, map[socket.Descriptor]*loopClient{}
		l.announce(true)
		go l.run(false)
	}
	if err := l.poller.Add(client.descriptor); err != nil {
		return false
	}
	l.clients[client.descriptor] = client
	l.countQuick(client, 1)
	return true
}

func (l *eventLoop) announce(running bool) {
	if observe := l.server.options.ObserveEventLoop; observe != nil {
		observe(running)
	}
}

// run serves batch after batch, until the loop is idle or a batch is so slow that another
// goroutine has taken the loop over. delayed says that the previous batch waited for a disk or a peer.
func (l *eventLoop) run(delayed bool) {
	shared := newSharedBatch(l)
	ready := make([]*loopClient, 0, socket.MaxReady)
	for {
		ready = l.poll(ready[:0], l.idleTime)
		if len(ready) == 0 || l.server.isClosing() {
			l.stop()
			return
		}
		allNew := shared.gather(ready)
		// A batch that waits for a disk or a peer costs much the same at any size, so it takes all the calls that it can get.
		for delayed && allNew && len(shared.batch.Calls) < maxSharedCalls {
			ready = l.poll(ready[:0], 0)
			allNew = shared.gather(ready)
		}
		var replaced bool
		delayed, replaced = shared.finish()
		if replaced {
			return
		}
	}
}

// poll appends the clients that have sent something. If there are none, it waits for up to timeout.
func (l *eventLoop) poll(ready []*loopClient, timeout time.Duration) []*loopClient {
	var room [socket.MaxReady]socket.Descriptor
	descriptors := l.poller.Wait(room[:0], timeout)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, descriptor := range descriptors {
		ready = append(ready, l.clients[descriptor])
	}
	return ready
}

// remove stops serving a client, without giving it back yet.
func (l *eventLoop) remove(client *loopClient) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.poller.Remove(client.descriptor)
	delete(l.clients, client.descriptor)
	l.countQuick(client, -1)
}

func (l *eventLoop) countQuick(client *loopClient, change int32) {
	if !client.conn.waitedForCommit {
		l.quickClients.Add(change)
	}
}

// noteWait records whether the latest calls of a client in the loop wait for a commit.
func (l *eventLoop) noteWait(client *loopClient, waits bool) {
	if client.conn.waitedForCommit != waits {
		l.countQuick(client, -1)
		client.conn.waitedForCommit = waits
		l.countQuick(client, 1)
	}
}

func (l *eventLoop) giveBack(client *loopClient) {
	l.remove(client)
	close(client.returned)
}

// stop gives back every client.
func (l *eventLoop) stop() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.poller.Close()
	for _, client := range l.clients {
		close(client.returned)
	}
	l.clients = nil
	l.quickClients.Store(0)
	l.announce(false)
}
