package harness

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below every system's ephemeral range, so no outgoing
// connection can take one while its server is down.
const firstPort, portCount = 20000, 12000

var claims struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddr returns a loopback address that nothing listens on. It claims the
// port against every other user of this package, in any process, by holding
// the UDP port of the same number until this process exits.
func FreeAddr() (string, error) {
	for range 200 {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(firstPort+rand.IntN(portCount)))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		// Probe by dialling: a trial listener could be inherited for a moment
		// by a child that another goroutine is starting.
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			claim.Close()
			continue
		}
		claims.Lock()
		claims.sockets = append(claims.sockets, claim)
		claims.Unlock()
		return addr, nil
	}
	return "", errors.New("no free loopback port")
}

// Port returns the port of a HOST:PORT address.
func Port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
