// Package clocktest runs tests of the cluster's parts on a simulated clock.
package clocktest

import (
	"testing"
	"testing/synctest"

	"throttled/cluster/internal/clock"
)

// Run runs a test in which the uptime starts at zero and moves only when every goroutine sleeps.
// Tests that use it must not run in parallel.
func Run(t *testing.T, test func(*testing.T)) {
	var restore func()
	defer func() { restore() }()
	synctest.Test(t, func(t *testing.T) {
		restore = clock.ResetUptime()
		test(t)
	})
}
