package peer

import (
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"throttled/cluster/internal/clock"
)

const (
	// A member that starts opens about a dozen connections at once.
	knownHandshakes   = 32
	unknownHandshakes = 16
	// handshakeInterval is the average pause between two handshakes of one
	// class. Each takes about half a millisecond of CPU.
	handshakeInterval = 10 * time.Millisecond
	handshakeBurst    = 100
	maxKnownHosts     = 256
)

// handshakeLimiter bounds the descriptors and the CPU that callers on the peer
// port can use before they have proved that they hold the secret.
//
// Hosts from which a peer has connected before have limits of their own, so a
// flood from elsewhere cannot keep a member out. The zero value is ready, and
// it is safe for concurrent use.
type handshakeLimiter struct {
	mutex          sync.Mutex
	knownHosts     []netip.Addr
	known, unknown handshakeClass
}

// handshakeClass is the state of the limits for either the known hosts or the unknown ones.
type handshakeClass struct {
	// pending is oldest first.
	pending []*handshake
	// paidUntil is the uptime by which the handshakes so far are due at the average rate.
	paidUntil time.Duration
}

// handshake is an accepted connection whose caller may be anyone.
type handshake struct {
	net.Conn
	limiter *handshakeLimiter
	class   *handshakeClass
	// begun says that the caller has sent something. It is written under the limiter's mutex.
	begun bool
}

func hostOf(conn net.Conn) netip.Addr {
	address, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	return address.Addr()
}

// admit counts a new connection as pending. If too many are, it closes the oldest one that has
// sent nothing, or else the oldest of all.
func (l *handshakeLimiter) admit(socket net.Conn) *handshake {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	class, places := &l.unknown, unknownHandshakes
	if slices.Contains(l.knownHosts, hostOf(socket)) {
		class, places = &l.known, knownHandshakes
	}
	if len(class.pending) >= places {
		victim := max(0, slices.IndexFunc(class.pending, func(h *handshake) bool { return !h.begun }))
		_ = class.pending[victim].Close()
		class.pending = slices.Delete(class.pending, victim, victim+1)
	}
	h := &handshake{Conn: socket, limiter: l, class: class}
	class.pending = append(class.pending, h)
	return h
}

// Read ends the connection at its first bytes if there have been too many handshakes.
func (h *handshake) Read(p []byte) (int, error) {
	n, err := h.Conn.Read(p)
	if !h.begun && n > 0 && !h.begin() {
		return 0, io.EOF
	}
	return n, err
}

// begin charges the handshake to the rate limit of its class, and reports whether it may go on.
func (h *handshake) begin() bool {
	h.limiter.mutex.Lock()
	defer h.limiter.mutex.Unlock()
	now := clock.Uptime()
	paidUntil := max(h.class.paidUntil, now) + handshakeInterval
	if paidUntil-now > handshakeBurst*handshakeInterval {
		return false
	}
	h.class.paidUntil, h.begun = paidUntil, true
	return true
}

// finish stops counting the connection as pending. If the caller has proved that it holds the
// secret, its handshake is refunded to the rate limit and its host becomes known.
func (h *handshake) finish(proved bool) {
	l := h.limiter
	l.mutex.Lock()
	defer l.mutex.Unlock()
	h.class.pending = slices.DeleteFunc(h.class.pending, func(other *handshake) bool { return other == h })
	if !proved {
		return
	}
	h.class.paidUntil -= handshakeInterval
	if host := hostOf(h); !slices.Contains(l.knownHosts, host) {
		l.knownHosts = append(l.knownHosts[max(0, len(l.knownHosts)+1-maxKnownHosts):], host)
	}
}
