package peer

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
)

// fakeCaller is a connection from a host, which always has bytes to read.
type fakeCaller struct {
	net.Conn
	host   string
	closed bool
}

func (c *fakeCaller) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.host + ":1"))
}

func (c *fakeCaller) Read(p []byte) (int, error) { return len(p), nil }

func (c *fakeCaller) Close() error {
	c.closed = true
	return nil
}

const memberHost, strangerHost = "192.0.2.1", "192.0.2.2"

func begins(h *handshake) bool {
	_, err := h.Read(make([]byte, 1))
	return err == nil
}

func TestSilentCallersHoldFewDescriptorsAndDisplaceNoHandshake(t *testing.T) {
	var l handshakeLimiter
	member := &fakeCaller{host: memberHost}
	begins(l.admit(member))
	callers := []*fakeCaller{member}
	for range 1000 {
		callers = append(callers, &fakeCaller{host: strangerHost})
		l.admit(callers[len(callers)-1])
	}
	open := 0
	for _, c := range callers {
		if !c.closed {
			open++
		}
	}
	if open != unknownHandshakes || member.closed {
		t.Errorf("%d connections are open, and the member's is closed: %t", open, member.closed)
	}
}

func TestFloodOfHandshakesIsPacedAndLeavesKnownHostsAlone(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		var l handshakeLimiter
		strangers := 0
		for range 10_000 {
			member := l.admit(&fakeCaller{host: memberHost})
			if !begins(member) {
				t.Fatalf("a member was turned away after %v", clock.Uptime())
			}
			member.finish(true)
			stranger := l.admit(&fakeCaller{host: strangerHost})
			if begins(stranger) {
				strangers++
			}
			stranger.finish(false)
			time.Sleep(100 * time.Microsecond)
		}
		if most := handshakeBurst + int(time.Second/handshakeInterval); strangers > most || strangers < most-2 {
			t.Errorf("strangers began %d handshakes in a second, want about %d", strangers, most)
		}
	})
}
