// Package forward carries a follower's batches to the leader, and their outcomes back. It says
// truthfully whether a batch may have been applied. It never sends one again: that is for its
// caller to decide. It knows nothing of how peers connect or how the leader is chosen.
package forward

import (
	"net"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

const (
	// heavyFactor is how many times longer than other batches a heavy one, such as a listing, is waited for.
	heavyFactor = 5
	// maxLinks bounds the links that carry ordinary batches.
	maxLinks = 8
)

// Cluster is what a follower's links need to know of the other nodes.
type Cluster interface {
	// DialLeader opens a connection to the leader's Server.
	DialLeader(raft.ServerAddress) (net.Conn, error)
	// Leader returns the address of the present leader, which is empty if none is known.
	Leader() raft.ServerAddress
	// Health returns the latest health check of a peer.
	Health(raft.ServerAddress) peer.Health
}

// Client is a follower's side of forwarding. It shares a few links among all batches, and
// opens each when it is first needed. It is safe for concurrent use.
type Client struct {
	Cluster  Cluster
	Timeouts *timeout.Policy

	// turn spreads ordinary batches over slots.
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

// Forward runs a batch on the leader, and returns what became of it. It sends the batch at most once.
func (c *Client) Forward(leader raft.ServerAddress, b *call.Batch) replica.Outcome {
	// The leader runs each link on one core.
	slot, heavy := &c.slots[c.turn.Add(1)%uint32(min(maxLinks, max(1, runtime.NumCPU()/2)))], b.Has(call.Heavy)
	if replica.IsLarge(b) {
		slot = &c.large
	} else if heavy {
		slot = &c.heavy[b.Workload()]
	}
	slot.mutex.Lock()
	if slot.link == nil || slot.link.leader != leader || slot.link.closed.Load() {
		slot.link = &link{leader: leader, heavy: heavy || slot == &c.large, wake: make(chan struct{}, 1)}
		go slot.link.run(c.Cluster, c.Timeouts)
	}
	l := slot.link
	slot.mutex.Unlock()
	result := l.send(b)
	if result == replica.Unknown && !b.Has(call.Writes) {
		return replica.NotApplied
	}
	return result
}
