package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
	"throttled/engine/format"
	"throttled/internal/fault"
	"throttled/internal/secret"
)

// Config is what a Network needs from its node.
type Config struct {
	Secret   *secret.Secret
	Timeouts *timeout.Policy
	Warnings *logging.Warnings
	// Self returns what this node says of itself now.
	Self func() Info
	// ClusterFormat returns the data format that a peer must be able to read.
	ClusterFormat func() format.Version
}

// Network makes and accepts the connections between peers. It is safe for concurrent use.
type Network struct {
	Config
	credentials credentials
	handshakes  handshakeLimiter
}

// NewNetwork returns a Network that can dial at once, and accepts peers once Serve is called.
func NewNetwork(config Config) *Network {
	return &Network{Config: config, credentials: credentials{secret: config.Secret}}
}

// Reply answers a Hello that has been admitted. failure is why its request failed, if it made one.
func (n *Network) Reply(conn net.Conn, failure *call.Error) error {
	return writeMessage(conn, Reply{From: n.Self(), Failure: failure})
}

// ErrUnanswered marks a failure after which the peer may have acted on the hello.
var ErrUnanswered = errors.New("the peer did not answer")

// Dial connects to a peer and returns its Reply. It looks the host's name up afresh each time.
func (n *Network) Dial(ctx context.Context, address raft.ServerAddress, h Hello) (net.Conn, Reply, error) {
	var hostPort string
	h.To, hostPort = SplitAddress(address)
	config := n.credentials.config()
	ctx, cancel := context.WithTimeout(ctx, n.Timeouts.Dial())
	defer cancel()
	socket, err := fault.Dial(ctx, hostPort)
	if err != nil {
		return nil, Reply{}, err
	}
	conn := peerConn{tls.Client(socket, config)}
	var reply Reply
	err = conn.HandshakeContext(ctx)
	if err == nil {
		reply, err = n.introduce(conn, h)
	}
	if err != nil {
		_ = conn.Close()
		if errors.Is(err, errWrongSecret) || reply.Refusal != "" {
			n.Warnings.Warn("a peer cannot be used", "peer", hostPort, "error", err)
		}
		return nil, reply, err
	}
	return conn, reply, nil
}

// introduce sends the Hello and reads the Reply.
func (n *Network) introduce(conn net.Conn, h Hello) (reply Reply, err error) {
	wait := n.Timeouts.Dial()
	if h.Purpose.IsRequest() {
		wait = n.Timeouts.Request()
	}
	_ = conn.SetDeadline(time.Now().Add(wait))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	h.From = n.Self()
	err = writeMessage(conn, h)
	if err == nil {
		err = readMessage(conn, &reply)
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "bad certificate"): // Package tls has no error type for the peer's alert.
		return reply, errWrongSecret
	case err != nil:
		return reply, fmt.Errorf("%w: %w", ErrUnanswered, err)
	case reply.Refusal != "":
		return reply, errors.New(reply.Refusal)
	}
	return reply, nil
}

// Ask is like Dial, for a purpose that needs nothing but the Reply.
func (n *Network) Ask(ctx context.Context, address raft.ServerAddress, h Hello) (Reply, error) {
	conn, reply, err := n.Dial(ctx, address, h)
	if err == nil {
		_ = conn.Close()
	}
	return reply, err
}

// Serve accepts peers until ctx ends. It calls handle, on a goroutine of its own, for each one
// that it admits. handle must call Reply first, and reports whether it has passed the connection
// to someone who will close it.
func (n *Network) Serve(ctx context.Context, listener net.Listener, handle func(net.Conn, Hello) (kept bool)) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil {
			clock.Pause(ctx, timeout.PollInterval)
			continue
		}
		caller := n.handshakes.admit(socket)
		go func() {
			conn := peerConn{tls.Server(caller, n.credentials.config())}
			h, err := n.readHello(conn)
			caller.finish(err == nil)
			if err != nil || !n.admit(conn, h) || !handle(conn, h) {
				_ = conn.Close()
			}
		}()
	}
}

// readHello completes the TLS handshake, in which the caller proves that it has the secret.
func (n *Network) readHello(conn net.Conn) (h Hello, err error) {
	_ = conn.SetDeadline(time.Now().Add(n.Timeouts.Stall()))
	err = readMessage(conn, &h)
	if err != nil && (errors.Is(err, errWrongSecret) || strings.Contains(err.Error(), "bad certificate")) {
		n.Warnings.Warn("refused a peer", "peer", conn.RemoteAddr(), "error", errWrongSecret)
	}
	return h, err
}

// admit reports whether a Hello is meant for this node, and comes from a release and a cluster
// that it can work with. If not, it sends the refusal.
func (n *Network) admit(conn net.Conn, h Hello) bool {
	me := n.Self()
	var refusal string
	switch {
	case h.Purpose == ForProbing:
	case h.From.Format > format.Newest+1:
		refusal = fmt.Sprintf("release %s is too far ahead of %s: upgrade one release at a time", h.From.Release, me.Release)
	case h.From.Format < n.ClusterFormat():
		refusal = fmt.Sprintf("release %s cannot read format %d, which this cluster has: run a newer throttled", h.From.Release, n.ClusterFormat())
	case me.Cluster != "" && h.From.Cluster != me.Cluster:
		refusal = fmt.Sprintf("node %s belongs to cluster %s, and node %s to another cluster, %s", me.ID, me.Cluster, h.From.ID, h.From.Cluster)
	case h.To != me.ID || me.Cluster == "":
		refusal = fmt.Sprintf("node %s is no longer at this address: node %s is", h.To, me.ID)
	}
	if refusal != "" {
		n.Warnings.Warn("refused a peer", "peer", h.From.Address, "error", refusal)
		_ = writeMessage(conn, Reply{From: me, Refusal: refusal})
	}
	return refusal == "" && conn.SetDeadline(time.Time{}) == nil
}

// peerConn is a TLS connection that closes at once. tls.Conn would first send an alert, which
// blocks if the peer is not reading.
type peerConn struct{ *tls.Conn }

func (c peerConn) Close() error { return c.NetConn().Close() }
