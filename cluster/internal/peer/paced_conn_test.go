package peer

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
	"throttled/cluster/internal/timeout"
)

func TestConnectionIsPacedByProgress(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := &PacedConn{Conn: near, Stall: new(timeout.Policy).Stall}
		const steps = 100
		go func() {
			for range steps {
				time.Sleep(2 * time.Second)
				_, _ = io.CopyN(io.Discard, far, writeStep)
			}
		}()
		if _, err := conn.Write(make([]byte, steps*writeStep)); err != nil {
			t.Fatalf("a slow but steady write failed after %v: %v", clock.Uptime(), err)
		}
		for _, most := range []time.Duration{8 * time.Second, 3 * time.Second} { // the first allows for what was written
			began := clock.Uptime()
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || clock.Uptime()-began > most {
				t.Errorf("a read from a silent peer gave %v after %v", err, clock.Uptime()-began)
			}
		}
		if _, err := conn.Write([]byte{0}); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a write that nobody reads gave %v", err)
		}
	})
}
