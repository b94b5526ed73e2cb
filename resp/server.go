// Package resp owns the clients: their connections, the command table, the
// parsing of commands into engine calls, and the replies.
package resp

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/hex"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"throttled/cluster"
	"throttled/engine"
	"throttled/engine/call"
	"throttled/internal/admission"
	"throttled/internal/secret"
)

// Runner decides calls: an engine that stands alone, or a cluster.
type Runner interface {
	// Run gives every call of the batch its result, in bounded time.
	Run(*call.Batch)
}

// Options configure a Server.
type Options struct {
	Runner Runner
	// Cluster is nil for a server that keeps its state in memory alone.
	Cluster Cluster
	// Announce turns on the replies for cluster-mode clients.
	Announce bool
	// Stats reads the size of this node's engine.
	Stats func() engine.Stats
	// RuleFile says whether this node's rules file is in force.
	RuleFile func() cluster.RuleFileStatus
	// Password and AdminPassword are nil if they are not set.
	Password, AdminPassword *secret.Secret
	TLS                     *tls.Config
	// MaxClients bounds the connections that are served, and MaxRefusals those that are being told that there is no room.
	MaxClients, MaxRefusals int
	Version                 string
	Logger                  *slog.Logger
	// ObserveLatency, if set, is told how long each batch of calls took to decide.
	ObserveLatency func(time.Duration)
}

// Server serves the Redis protocol on one listener.
type Server struct {
	options  Options
	listener net.Listener
	started  time.Time
	runID    string

	// inputs is for commands and transactions past their free share, and outputs for replies that nobody reads.
	inputs, outputs budget
	// logins is for the commands of clients that have not authenticated.
	logins           budget
	places, refusals *admission.Pool
	handshakes       *admission.Handshakes
	heavy            heavyQueues
	scripts          scriptCache
	room             waitingRoom
	lanes            lanes

	// closing is closed when Shutdown begins.
	closing chan struct{}
	running sync.WaitGroup

	commands, waiters, rejected atomic.Int64

	mutex  sync.Mutex
	conns  map[int64]*conn
	lastID int64
	errors map[call.Code]int64
}

const (
	inputBudget  = 256 << 20
	outputBudget = 128 << 20
	// shutdownGrace is how long commands that are already on their way are still read.
	shutdownGrace = 50 * time.Millisecond
)

// Serve accepts clients on listener until Shutdown.
func Serve(listener net.Listener, options Options) *Server {
	id := make([]byte, 20)
	_, _ = rand.Read(id) // never fails
	s := &Server{
		options: options, listener: listener, started: time.Now(), runID: hex.EncodeToString(id),
		heavy: newHeavyQueues(), lanes: newLanes(), closing: make(chan struct{}),
		places: admission.NewPool(options.MaxClients), refusals: admission.NewPool(options.MaxRefusals), handshakes: admission.NewHandshakes(),
		conns: map[int64]*conn{}, errors: map[call.Code]int64{},
	}
	s.inputs.fill(inputBudget, freeShare)
	s.outputs.fill(outputBudget, freeShare)
	s.logins.fill(loginBudget, firstBuffer)
	s.room.runner = options.Runner
	s.running.Go(s.accept)
	return s
}

// register gives a connection its id, and lists it among the clients.
func (s *Server) register(c *conn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastID++
	c.id, s.conns[s.lastID] = s.lastID, c
	if s.isClosing() {
		c.socket.stopReadingAt(time.Now())
	}
}

func (s *Server) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

func (s *Server) dismiss(c *conn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.conns, c.id)
}

func (s *Server) connections() []*conn {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(s.conns)), (*conn).isDisconnected)
}

// Shutdown stops accepting, answers what is pending and closes every
// connection. When ctx ends it cuts off those that are left.
func (s *Server) Shutdown(ctx context.Context) {
	_ = s.listener.Close()
	close(s.closing)
	for _, c := range s.connections() {
		c.socket.stopReadingAt(time.Now().Add(shutdownGrace))
	}
	defer context.AfterFunc(ctx, func() {
		for _, c := range s.connections() {
			c.socket.abort()
		}
	})()
	s.running.Wait()
}

// Stats is a reading of the server's clients.
type Stats struct {
	Clients, Waiters int64
	// Connections, Rejected, Commands and Errors count from the start.
	Connections, Rejected, Commands int64
	Errors                          map[call.Code]int64
}

// Stats reads the server's counts.
func (s *Server) Stats() Stats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return Stats{
		Clients: int64(len(s.conns)), Waiters: s.waiters.Load(),
		Connections: s.lastID, Rejected: s.rejected.Load(), Commands: s.commands.Load(),
		Errors: maps.Clone(s.errors),
	}
}

func (s *Server) countError(code call.Code) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.errors[code]++
}
