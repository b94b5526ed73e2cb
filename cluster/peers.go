package cluster

import (
	"context"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"throttled/internal/fault"
	"throttled/internal/recent"
	"throttled/persistence"
)

// peerWatch keeps asking the other members how they are. The zero value is ready.
type peerWatch struct {
	mutex     sync.Mutex
	watchers  map[raft.ServerAddress]context.CancelFunc
	sightings map[raft.ServerAddress]sighting
}

// sighting is a peer's latest card.
type sighting struct {
	card
	// at is the uptime at which it arrived, and staleAt the one from which it no longer counts.
	at, staleAt time.Duration
	roundTrip   time.Duration
	// wallOffset is its wall clock as a clock's offset, and lag how many entries it was behind this node.
	wallOffset int64
	lag        uint64
}

func (s sighting) fresh() bool { return s.ID != "" && uptime() < s.staleAt }

// age is how long ago the peer answered, which is for ever if it never has.
func (s sighting) age() time.Duration {
	if s.ID == "" {
		return math.MaxInt64
	}
	return uptime() - s.at
}

// watch starts and stops watchers to match the members.
func (w *peerWatch) watch(n *Node, members []raft.Server) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.watchers == nil {
		w.watchers, w.sightings = map[raft.ServerAddress]context.CancelFunc{}, map[raft.ServerAddress]sighting{}
	}
	for address, stop := range w.watchers {
		if !slices.ContainsFunc(members, func(m raft.Server) bool { return m.Address == address }) {
			stop()
			delete(w.watchers, address)
			delete(w.sightings, address)
		}
	}
	for _, m := range members {
		if string(m.ID) != n.id && w.watchers[m.Address] == nil {
			var ctx context.Context
			ctx, w.watchers[m.Address] = context.WithCancel(n.ctx)
			go func() {
				var roundTrip recent.Median
				for more := true; more; more = pause(ctx, pollInterval) {
					w.poll(ctx, n, m.Address, &roundTrip)
				}
			}()
		}
	}
}

// poll lasts as long as one connection.
func (w *peerWatch) poll(ctx context.Context, n *Node, address raft.ServerAddress, roundTrip *recent.Median) {
	conn, g, err := n.network.dial(ctx, address, hello{Purpose: forWatching})
	if err != nil {
		return
	}
	defer conn.Close()
	// The first question follows at once, to learn the round trip before it is needed.
	for interval := time.Duration(0); ; interval = pollInterval {
		applied, now := n.fsm.current().Index, uptime()
		seen := sighting{
			card: g.From, at: now, staleAt: now + n.timeouts.sighting(), roundTrip: roundTrip.Value(),
			wallOffset: offsetOf(g.From.Wall), lag: applied - min(applied, g.From.Applied),
		}
		if leader, _ := n.otherLeader(); leader == address && seen.Time != 0 {
			n.fsm.followTime(seen.Time)
		}
		w.mutex.Lock()
		if ctx.Err() == nil {
			w.sightings[address] = seen
		}
		w.mutex.Unlock()
		if !pause(ctx, interval) {
			return
		}
		asked := uptime()
		_ = conn.SetDeadline(time.Now().Add(n.timeouts.dial()))
		g = greeting{}
		if _, err := conn.Write([]byte{0}); err != nil || readMessage(conn, &g) != nil {
			return
		}
		roundTrip.Add(uptime() - asked)
	}
}

// all returns the latest sighting of each other member that has ever answered.
func (w *peerWatch) all() []sighting {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Collect(maps.Values(w.sightings))
}

// sight returns what is known of a member, which may be this node.
func (n *Node) sight(member raft.Server) sighting {
	if string(member.ID) == n.id {
		return sighting{card: n.card(), at: uptime(), staleAt: math.MaxInt64, wallOffset: wallOffset()}
	}
	n.peers.mutex.Lock()
	defer n.peers.mutex.Unlock()
	return n.peers.sightings[member.Address]
}

func (n *Node) card() card {
	identity := n.currentIdentity()
	c := card{
		ID: n.id, Cluster: identity.Cluster, Voted: identity.Voted, Address: n.options.Advertise, Announce: n.options.Announce,
		settings: n.settings, WriteTime: n.directory.Store.WriteTime(), Format: persistence.Format, RuleFile: n.options.RuleFile.vote(),
		Applied: n.fsm.current().Index, Wall: fault.Wall().UnixNano(), Stopping: n.stopping.Load(),
	}
	if e := n.epoch.Load(); e != nil {
		c.Time, c.Busy = n.clock.now(), e.size.busy()
	}
	if r := n.transport.raft.Load(); r != nil { // Raft dials its peers as soon as it is made
		c.Leader, _ = r.LeaderWithID()
	}
	return c
}

// servePeer answers a connection that has been admitted, and reports whether someone else will close it.
func (n *Node) servePeer(conn net.Conn, h hello) (kept bool) {
	var g greeting
	if h.Purpose.isRequest() {
		g.Failure = n.serveRequest(h)
	}
	if g.From = n.card(); writeMessage(conn, g) != nil {
		return false
	}
	switch h.Purpose {
	case forRaft:
		// Raft reads a snapshot on its main loop, which a leader that vanished halfway would block for ever.
		select {
		case n.network.raftConns <- &pacedConn{Conn: conn, stall: n.timeouts.idle}:
			return true
		case <-n.ctx.Done():
		}
	case forCalls:
		n.serveLink(conn, h.From.Durability == strict)
	case forRuleFile:
		sendRuleFile(conn, n.options.RuleFile)
	case forWatching:
		for asked := []byte{0}; conn.SetDeadline(time.Now().Add(n.timeouts.idle())) == nil; {
			if _, err := conn.Read(asked); err != nil || writeMessage(conn, greeting{From: n.card()}) != nil {
				break
			}
		}
	}
	return false
}

// syncClock moves the clock up to what a majority's wall clocks have reached,
// so that no minority can make quota. It reports whether it heard from a majority.
func (n *Node) syncClock() bool {
	var offsets []int64
	voters := n.voters()
	for _, voter := range voters {
		if seen := n.sight(voter); seen.fresh() {
			offsets = append(offsets, seen.wallOffset)
		}
	}
	heard := len(offsets) >= majority(len(voters))
	if heard {
		slices.Sort(offsets)
		n.clock.advance(offsets[len(offsets)-majority(len(voters))])
	}
	return heard
}

func majority(of int) int { return of/2 + 1 }

// clockOffset returns how far this node's wall clock is ahead of the cluster's time.
func (n *Node) clockOffset() time.Duration {
	// A follower's own clock is as old as the last entry, and an idle cluster writes none.
	if leader, ok := n.otherLeader(); ok {
		seen := n.sight(raft.Server{Address: leader})
		if !seen.fresh() || seen.Time == 0 {
			return 0
		}
		return time.Duration(wallOffset() - (seen.wallOffset + seen.Time - seen.Wall))
	}
	if n.epoch.Load() == nil {
		return 0
	}
	return time.Duration(wallOffset() - n.clock.offset.Load())
}
