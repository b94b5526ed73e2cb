//go:build !faults

// Package fault marks where tests can make the server fail. Only a build with
// the tag "faults" does more in these calls than their plain job.
package fault

import (
	"context"
	"net"
	"time"
)

// Haste divides a count that a fault test would seldom reach.
const Haste = 1

// Point is a named step at which a test may crash the process or hold it up.
func Point(string) {}

// Wall reads the wall clock.
func Wall() time.Time { return time.Now() }

// Since reads the monotonic clock.
func Since(start time.Time) time.Duration { return time.Since(start) }

// Dial connects to a peer.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	// Dials that share a resolver share a pending look-up, so one that hung
	// while the peer was down would go on failing them after it is back.
	return (&net.Dialer{Resolver: new(net.Resolver)}).DialContext(ctx, "tcp", address)
}
