// Package network owns the links between the nodes of a test cluster: loopback
// proxies that can be cut, slowed and reset, in each direction by itself.
package network

import (
	"context"
	"net"
	"sync"
	"time"
)

// A Condition is what happens to the bytes that go from one node to another.
// The zero value passes them at once.
type Condition struct {
	// Cut holds bytes back, as TCP does across a partition: they arrive late
	// once it heals, even if their sender has given up.
	Cut bool
	// NoCalls is Cut for both directions of the connections that the first node
	// opens, and for no others, as a firewall would have it.
	NoCalls bool
	// Latency is how long each byte travels: half of a round trip. It does not limit the throughput.
	Latency time.Duration
	// BytesPerSecond, unless 0, is the bandwidth, which all connections share.
	BytesPerSecond int
}

// connectTimeout is when a caller has given up. Across a real partition its peer would never hear of it.
const connectTimeout = time.Second

// queueTime is how much a link of limited bandwidth accepts ahead of sending it, as a router's queue does.
const queueTime = 10 * time.Millisecond

// Megabit is a bandwidth of 1 Mbit/s, in bytes a second.
const Megabit = 1_000_000 / 8

// Distant is the condition that, set in both directions, gives this round trip.
func Distant(roundTrip time.Duration) Condition { return Condition{Latency: roundTrip / 2} }

type direction struct{ from, to int }

// Network is safe for concurrent use.
type Network struct {
	// Routes has for each node the address to dial for each peer.
	Routes []map[string]string

	listeners  []net.Listener
	mutex      sync.Mutex
	changed    sync.Cond
	conditions map[direction]Condition
	// busyUntil is when a direction of limited bandwidth will have sent all that it has accepted.
	busyUntil map[direction]time.Time
	carried   int64
	// era ends when the connections are reset.
	era context.Context
	end context.CancelFunc
}

// New puts a proxy between every two peers.
func New(peers []string) (*Network, error) {
	n := &Network{conditions: map[direction]Condition{}, busyUntil: map[direction]time.Time{}}
	n.changed.L = &n.mutex
	n.era, n.end = context.WithCancel(context.Background())
	for from := range peers {
		n.Routes = append(n.Routes, map[string]string{})
		for to, address := range peers {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				n.Close()
				return nil, err
			}
			n.listeners, n.Routes[from][address] = append(n.listeners, listener), listener.Addr().String()
			go n.accept(listener, direction{from, to}, address)
		}
	}
	return n, nil
}

func (n *Network) update(change func()) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	change()
	n.changed.Broadcast()
}

// Set changes one direction.
func (n *Network) Set(from, to int, c Condition) {
	n.update(func() { n.conditions[direction{from, to}] = c })
}

// Heal makes every direction sound.
func (n *Network) Heal() { n.update(func() { clear(n.conditions) }) }

// Reset closes every connection, and drops the bytes that are held back.
func (n *Network) Reset() {
	n.update(func() {
		n.end()
		n.era, n.end = context.WithCancel(context.Background())
	})
}

// Connected reports whether each of two nodes can call the other and be answered, however slowly.
func (n *Network) Connected(a, b int) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	there, back := n.conditions[direction{a, b}], n.conditions[direction{b, a}]
	return a == b || !there.Cut && !there.NoCalls && !back.Cut && !back.NoCalls
}

// Carried returns how many bytes the nodes have sent each other so far.
func (n *Network) Carried() int64 {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.carried
}

// Close ends the proxies.
func (n *Network) Close() {
	for _, listener := range n.listeners {
		_ = listener.Close()
	}
	n.update(func() { n.end() })
}

func (n *Network) accept(listener net.Listener, opened direction, address string) {
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go n.relay(caller, opened, address)
	}
}

func (n *Network) relay(caller net.Conn, opened direction, address string) {
	defer caller.Close()
	n.mutex.Lock()
	era := n.era
	n.mutex.Unlock()
	if since := time.Now(); !n.pass(era, opened, opened) || time.Since(since) > connectTimeout {
		return
	}
	time.Sleep(n.roundTrip(opened)) // TCP's handshake
	called, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer called.Close()
	defer context.AfterFunc(era, func() { _, _ = caller.Close(), called.Close() })()
	var back sync.WaitGroup
	back.Go(func() { n.carry(era, called, caller, direction{opened.to, opened.from}, opened) })
	n.carry(era, caller, called, opened, opened)
	back.Wait()
}

// carry copies one direction of a connection until it ends.
func (n *Network) carry(era context.Context, source, sink net.Conn, way, opened direction) {
	line := &delayLine{source: source, sink: sink}
	defer line.close()
	buffer := make([]byte, 32<<10)
	for {
		size, err := source.Read(buffer)
		if !n.pass(era, way, opened) {
			return
		}
		sent, arrival := n.schedule(way, size)
		line.send(buffer[:size], arrival) // Even the end of a stream has to travel.
		if err != nil {
			return
		}
		time.Sleep(time.Until(sent) - queueTime)
	}
}

// pass waits until bytes may go one way, and reports whether their connection still stands.
func (n *Network) pass(era context.Context, way, opened direction) bool {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for era.Err() == nil && (n.conditions[way].Cut || n.conditions[opened].NoCalls) {
		n.changed.Wait()
	}
	return era.Err() == nil
}

// schedule books the link for some bytes, and returns when the last of them leaves and when it arrives.
func (n *Network) schedule(way direction, size int) (sent, arrival time.Time) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.carried += int64(size)
	condition := n.conditions[way]
	sent = time.Now()
	if condition.BytesPerSecond > 0 {
		if n.busyUntil[way].After(sent) {
			sent = n.busyUntil[way]
		}
		sent = sent.Add(time.Duration(size) * time.Second / time.Duration(condition.BytesPerSecond))
		n.busyUntil[way] = sent
	}
	return sent, sent.Add(condition.Latency)
}

func (n *Network) roundTrip(way direction) time.Duration {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	return n.conditions[way].Latency + n.conditions[direction{way.to, way.from}].Latency
}
