package monitor

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"

	"throttled/internal/admission"
)

// boundedListener holds a fixed number of connections, and always lets in a new one: that may be a health
// probe, which must not wait behind a crowd. To make room it closes an idle connection, or else the oldest.
type boundedListener struct {
	net.Listener
	places     *admission.Pool
	handshakes *admission.Handshakes
	// tls is nil for plain HTTP.
	tls *tls.Config
}

func newBoundedListener(inner net.Listener, size int, config *tls.Config) *boundedListener {
	return &boundedListener{Listener: inner, places: admission.NewPool(size), handshakes: admission.NewHandshakes(), tls: config}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	for {
		socket, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(context.Background())
		conn := &placedConn{Conn: socket, cancel: cancel}
		conn.place = l.places.Acquire(func() { _ = conn.Close() })
		if conn.place == nil {
			cancel()
			_ = socket.Close()
			continue
		}
		conn.place.EvictableAfterGrace()
		if l.tls == nil {
			return conn, nil
		}
		return tls.Server(l.handshakes.Pace(ctx, conn), l.tls), nil
	}
}

// placedConn is a connection that gives back its place when it is closed.
type placedConn struct {
	net.Conn
	place *admission.Place
	// cancel ends its handshake's wait for a turn.
	cancel context.CancelFunc
}

func (c *placedConn) Close() error {
	c.cancel()
	defer c.place.Release()
	return c.Conn.Close()
}

// trackConnection is the http.Server's ConnState for the connections of a boundedListener.
// Every state but the first is reported by the connection's own goroutine, after its handshake.
func trackConnection(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		return
	}
	if secured, ok := conn.(*tls.Conn); ok {
		paced := secured.NetConn().(*admission.PacedConn)
		paced.EndHandshake()
		conn = paced.Conn
	}
	if place := conn.(*placedConn).place; state == http.StateIdle {
		place.EvictableNow()
	} else {
		place.EvictableAfterGrace()
	}
}
