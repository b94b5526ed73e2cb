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
	// Delay is added to each read's worth of bytes, so it limits the bandwidth too.
	Delay time.Duration
}

// connectTimeout is when a caller has given up. Across a real partition its peer would never hear of it.
const connectTimeout = time.Second

type direction struct{ from, to int }

// Network is safe for concurrent use.
type Network struct {
	// Routes has for each node the address to dial for each peer.
	Routes []map[string]string

	listeners  []net.Listener
	mutex      sync.Mutex
	changed    sync.Cond
	conditions map[direction]Condition
	// era ends when the connections are reset.
	era context.Context
	end context.CancelFunc
}

// New puts a proxy between every two peers.
func New(peers []string) (*Network, error) {
	n := &Network{conditions: map[direction]Condition{}}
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

func (n *Network) carry(era context.Context, source, sink net.Conn, way, opened direction) {
	defer func() { _ = sink.(*net.TCPConn).CloseWrite() }()
	buffer := make([]byte, 32<<10)
	for {
		size, err := source.Read(buffer)
		if !n.pass(era, way, opened) || err != nil { // the end of a stream has to travel too
			return
		}
		if _, err := sink.Write(buffer[:size]); err != nil {
			_ = source.Close()
			return
		}
	}
}

// pass waits until bytes may go one way, and reports whether their connection still stands.
func (n *Network) pass(era context.Context, way, opened direction) bool {
	n.mutex.Lock()
	for era.Err() == nil && (n.conditions[way].Cut || n.conditions[opened].NoCalls) {
		n.changed.Wait()
	}
	delay := n.conditions[way].Delay
	n.mutex.Unlock()
	time.Sleep(delay)
	return era.Err() == nil
}
