//go:build faults

package fault

import (
	"cmp"
	"context"
	"net"
	"os"
	"sync/atomic"
	"time"

	"throttled/internal/fault/script"
)

// Haste divides a count that a fault test would seldom reach.
const Haste = 64

var current atomic.Pointer[script.Script]

func init() {
	current.Store(&script.Script{})
	path := os.Getenv(script.Variable)
	if path == "" {
		return
	}
	reread := func() {
		if s, err := script.Read(path); err == nil {
			current.Store(&s)
			monotonic.setDrift(s.Drift)
		}
	}
	reread()
	go func() {
		for range time.Tick(script.RereadInterval) {
			reread()
		}
	}()
}

// Point crashes the process or holds the caller up, if the script names this step.
func Point(name string) {
	s := current.Load()
	if name != s.CrashAt && name != s.HoldAt {
		return
	}
	_, _ = os.Stderr.WriteString(script.Reached(name))
	if name == s.CrashAt {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
	for current.Load().HoldAt == name {
		time.Sleep(script.RereadInterval)
	}
}

// Wall reads the wall clock, as wrong as the script has it.
func Wall() time.Time { return time.Now().Add(current.Load().Skew) }

// Dial connects to a peer by the script's route.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", cmp.Or(current.Load().Routes[address], address))
}
