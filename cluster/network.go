package cluster

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
	"throttled/internal/fault"
	"throttled/persistence"
)

// purpose is what a connection between peers is for.
type purpose string

const (
	forRaft  purpose = "raft"
	forCalls purpose = "calls"
	// forWatching gets a greeting again for each byte that it sends.
	forWatching purpose = "watch"
	// forRuleFile gets the text of the peer's rules file after the greeting.
	forRuleFile purpose = "rules"
	// forProbing is the one purpose that needs neither the cluster's id nor the peer's.
	forProbing purpose = "probe"

	// These are requests to the leader, answered in the greeting.
	forJoining  purpose = "join"
	forRemoving purpose = "remove"
	forTransfer purpose = "transfer"
	forBarrier  purpose = "barrier"
)

// hello opens a connection, after TLS. It and greeting are JSON, so that releases can add to them.
type hello struct {
	Purpose purpose `json:"purpose"`
	From    card    `json:"from"`
	// To is the id that the caller expects at this address.
	To string `json:"to,omitempty"`
	// Member is the one to remove, or to transfer to.
	Member string `json:"member,omitempty"`
}

type greeting struct {
	From card `json:"from"`
	// Refusal is why the connection is not accepted, and Failure why a request failed.
	Refusal string      `json:"refusal,omitempty"`
	Failure *call.Error `json:"failure,omitempty"`
}

// card is what a node says of itself.
type card struct {
	ID       string `json:"id"`
	Cluster  string `json:"cluster,omitempty"`
	Address  string `json:"address"`
	Announce string `json:"announce,omitempty"`
	settings
	// Format is the newest that its release knows.
	Format   int      `json:"format"`
	RuleFile fileVote `json:"ruleFile,omitempty"`
	// Leader is the Raft address of the leader that it knows.
	Leader  raft.ServerAddress `json:"leader,omitempty"`
	Applied uint64             `json:"applied"`
	Wall    int64              `json:"wall"`
	// Time is the cluster's, from a node that is deciding calls.
	Time int64 `json:"time,omitempty"`
	// Busy says that the leader is working on a large write, so its answers may be slow.
	Busy bool `json:"busy,omitempty"`
	// WriteTime is how long its disk has lately taken for a small write.
	WriteTime time.Duration `json:"writeTime,omitempty"`
	Voted     bool          `json:"voted,omitempty"`
	Stopping  bool          `json:"stopping,omitempty"`
}

// raftAddress names a node as well as a place, so that a wiped node cannot be taken for its old self.
func raftAddress(id, hostPort string) raft.ServerAddress {
	return raft.ServerAddress(id + "@" + hostPort)
}

func splitAddress(address raft.ServerAddress) (id, hostPort string) {
	id, hostPort, _ = strings.Cut(string(address), "@")
	return id, hostPort
}

// network makes and accepts the connections between peers.
type network struct {
	node        *Node
	credentials credentials
	handshakes  handshakeLimiter
	// raftConns carries the accepted connections that are for Raft.
	raftConns chan net.Conn
}

func newNetwork(n *Node) *network {
	return &network{node: n, credentials: credentials{secret: n.options.Secret}, raftConns: make(chan net.Conn)}
}

// errUnanswered marks a failure after which the peer may have acted on the hello.
var errUnanswered = errors.New("the peer did not answer")

// dial connects to a peer, looking its name up afresh, and returns its greeting.
func (w *network) dial(ctx context.Context, address raft.ServerAddress, h hello) (net.Conn, greeting, error) {
	var hostPort string
	h.To, hostPort = splitAddress(address)
	config := w.credentials.config()
	ctx, cancel := context.WithTimeout(ctx, w.node.timeouts.dial())
	defer cancel()
	socket, err := fault.Dial(ctx, hostPort)
	if err != nil {
		return nil, greeting{}, err
	}
	conn := peerConn{tls.Client(socket, config)}
	var g greeting
	if err = conn.HandshakeContext(ctx); err == nil {
		g, err = w.introduce(conn, h)
	}
	if err != nil {
		_ = conn.Close()
		if errors.Is(err, errWrongSecret) || g.Refusal != "" {
			w.node.warnings.warn("a peer cannot be used", "peer", hostPort, "error", err)
		}
		return nil, g, err
	}
	return conn, g, nil
}

func (w *network) introduce(conn net.Conn, h hello) (g greeting, err error) {
	timeout := w.node.timeouts.dial()
	if h.Purpose.isRequest() {
		timeout = w.node.timeouts.request()
	}
	_ = conn.SetDeadline(time.Now().Add(timeout))
	defer func() { _ = conn.SetDeadline(time.Time{}) }()
	h.From = w.node.card()
	if err = writeMessage(conn, h); err == nil {
		err = readMessage(conn, &g)
	}
	switch {
	case err != nil && strings.Contains(err.Error(), "bad certificate"): // TLS has no type for the peer's alert
		return g, errWrongSecret
	case err != nil:
		return g, fmt.Errorf("%w: %w", errUnanswered, err)
	case g.Refusal != "":
		return g, errors.New(g.Refusal)
	}
	return g, nil
}

// ask is dial for a purpose that the greeting fulfils.
func (w *network) ask(ctx context.Context, address raft.ServerAddress, h hello) (greeting, error) {
	conn, g, err := w.dial(ctx, address, h)
	if err == nil {
		_ = conn.Close()
	}
	return g, err
}

// serve accepts peers until the node stops.
func (w *network) serve(handle func(net.Conn, hello) (kept bool)) {
	n := w.node
	context.AfterFunc(n.ctx, func() { _ = n.options.PeerListener.Close() })
	for n.ctx.Err() == nil {
		socket, err := n.options.PeerListener.Accept()
		if err != nil {
			pause(n.ctx, pollInterval)
			continue
		}
		caller := w.handshakes.admit(socket)
		go func() {
			conn := peerConn{tls.Server(caller, w.credentials.config())}
			h, err := w.readHello(conn)
			caller.finish(err == nil)
			if err != nil || !w.admit(conn, h) || !handle(conn, h) {
				_ = conn.Close()
			}
		}()
	}
}

// readHello completes the TLS handshake, in which the caller proves that it has the secret.
func (w *network) readHello(conn net.Conn) (h hello, err error) {
	_ = conn.SetDeadline(time.Now().Add(w.node.timeouts.stall()))
	err = readMessage(conn, &h)
	if err != nil && (errors.Is(err, errWrongSecret) || strings.Contains(err.Error(), "bad certificate")) {
		w.node.warnings.warn("refused a peer", "peer", conn.RemoteAddr(), "error", errWrongSecret)
	}
	return h, err
}

// admit turns away a hello that is not for this node.
func (w *network) admit(conn net.Conn, h hello) bool {
	n := w.node
	me := n.card()
	var refusal string
	switch {
	case h.Purpose == forProbing:
	case h.From.Format > persistence.Format+1:
		refusal = fmt.Sprintf("release %s is too far ahead of %s: upgrade one release at a time", h.From.Release, me.Release)
	case h.From.Format < n.fsm.current().Format:
		refusal = fmt.Sprintf("release %s cannot read format %d, which this cluster has: run a newer throttled", h.From.Release, n.fsm.current().Format)
	case me.Cluster != "" && h.From.Cluster != me.Cluster:
		refusal = fmt.Sprintf("node %s belongs to cluster %s, and node %s to another cluster, %s", me.ID, me.Cluster, h.From.ID, h.From.Cluster)
	case h.To != me.ID || me.Cluster == "":
		refusal = fmt.Sprintf("node %s is no longer at this address: node %s is", h.To, me.ID)
	}
	if refusal != "" {
		n.warnings.warn("refused a peer", "peer", h.From.Address, "error", refusal)
		_ = writeMessage(conn, greeting{From: me, Refusal: refusal})
	}
	return refusal == "" && conn.SetDeadline(time.Time{}) == nil
}

// peerConn closes at once. TLS would first try to say goodbye, to a peer that may not be reading.
type peerConn struct{ *tls.Conn }

func (c peerConn) Close() error { return c.NetConn().Close() }

// A message is a length u16 and then JSON. Nothing past it is read, so another protocol can follow.
func writeMessage[T hello | greeting](w io.Writer, message T) error {
	encoded, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.LittleEndian.AppendUint16(nil, uint16(len(encoded))), encoded...))
	}
	return err
}

func readMessage[T hello | greeting](r io.Reader, message *T) error {
	var length uint16
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return err
	}
	encoded := make([]byte, length)
	if _, err := io.ReadFull(r, encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, message)
}
