package peer

import (
	"context"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/timeout"
	"throttled/internal/recent"
)

// Health is the result of the latest health check that a peer answered.
// The zero value stands for a peer that has never answered.
type Health struct {
	Info
	// At is the uptime at which the answer arrived, and staleAt the uptime from which it no longer counts.
	At, staleAt time.Duration
	// RoundTrip is the median of the recent round-trip times.
	RoundTrip time.Duration
	// WallOffset is the peer's wall clock, as the offset of a clock.Clock.
	WallOffset int64
	// Lag is how many entries the peer was behind this node.
	Lag uint64
}

// OwnHealth returns the Health of this node itself, which is always fresh.
func OwnHealth(self Info) Health {
	return Health{Info: self, At: clock.Uptime(), staleAt: math.MaxInt64, WallOffset: clock.WallOffset()}
}

// Fresh reports whether the peer has answered lately.
func (h Health) Fresh() bool { return h.ID != "" && clock.Uptime() < h.staleAt }

// Age returns how long ago the peer answered, or the longest duration if it never has.
func (h Health) Age() time.Duration {
	if h.ID == "" {
		return math.MaxInt64
	}
	return clock.Uptime() - h.At
}

// Watcher checks the health of the other members, each from a goroutine of its own.
// It is safe for concurrent use.
type Watcher struct {
	network *Network
	applied func() uint64
	observe func(raft.ServerAddress, Info)

	// mutex guards both maps. An address is in health only while it is in stops.
	mutex  sync.Mutex
	stops  map[raft.ServerAddress]context.CancelFunc
	health map[raft.ServerAddress]Health
}

// NewWatcher returns a Watcher that watches nobody yet. applied returns the index of the
// last entry that this node has applied, and observe is called with every answer.
func NewWatcher(network *Network, applied func() uint64, observe func(raft.ServerAddress, Info)) *Watcher {
	return &Watcher{
		network: network, applied: applied, observe: observe,
		stops: map[raft.ServerAddress]context.CancelFunc{}, health: map[raft.ServerAddress]Health{},
	}
}

// Watch checks the given peers until ctx ends, and forgets all others.
func (w *Watcher) Watch(ctx context.Context, peers []raft.ServerAddress) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for address, stop := range w.stops {
		if !slices.Contains(peers, address) {
			stop()
			delete(w.stops, address)
			delete(w.health, address)
		}
	}
	for _, address := range peers {
		if w.stops[address] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		w.stops[address] = stop
		go func() {
			var roundTrip recent.Median
			for more := true; more; more = clock.Pause(ctx, timeout.PollInterval) {
				w.poll(ctx, address, &roundTrip)
			}
		}()
	}
}

// poll checks one peer over one connection, and returns when that connection fails.
func (w *Watcher) poll(ctx context.Context, address raft.ServerAddress, roundTrip *recent.Median) {
	conn, reply, err := w.network.Dial(ctx, address, Hello{Purpose: ForHealthChecks})
	if err != nil {
		return
	}
	defer conn.Close()
	timeouts := w.network.Timeouts
	// The first check follows at once, to learn the round-trip time before it is needed.
	for interval := time.Duration(0); ; interval = timeout.PollInterval {
		applied, now := w.applied(), clock.Uptime()
		health := Health{
			Info: reply.From, At: now, staleAt: now + timeouts.Health(), RoundTrip: roundTrip.Value(),
			WallOffset: clock.OffsetOf(reply.From.Wall), Lag: applied - min(applied, reply.From.Applied),
		}
		w.observe(address, reply.From)
		w.mutex.Lock()
		if ctx.Err() == nil {
			w.health[address] = health
		}
		w.mutex.Unlock()
		if !clock.Pause(ctx, interval) {
			return
		}
		asked := clock.Uptime()
		_ = conn.SetDeadline(time.Now().Add(timeouts.Dial()))
		reply = Reply{}
		if _, err := conn.Write([]byte{0}); err != nil || readMessage(conn, &reply) != nil {
			return
		}
		roundTrip.Add(clock.Uptime() - asked)
	}
}

// Health returns what is known of one peer.
func (w *Watcher) Health(address raft.ServerAddress) Health {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.health[address]
}

// All returns the Health of each watched peer that has ever answered.
func (w *Watcher) All() []Health {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Collect(maps.Values(w.health))
}

// AnswerHealthChecks is the other end of a Watcher's connection. It returns when that fails or falls idle.
func AnswerHealthChecks(n *Network, conn net.Conn) {
	question := make([]byte, 1)
	for conn.SetDeadline(time.Now().Add(n.Timeouts.Idle())) == nil {
		if _, err := conn.Read(question); err != nil || n.Reply(conn, nil) != nil {
			return
		}
	}
}
