//go:build unix

package failover

import (
	"testing"
	"time"

	"throttled/integration/harness"
)

// The grants are made as quickly as they can be, so that the last ones are answered from memory and die with the node.
func TestLoneNodeThatIsKilledGrantsNoSecondsQuotaTwice(t *testing.T) {
	t.Parallel()
	const take = "CL.TAKE k sliding-log 20 1s"
	s := harness.Start(t, harness.Config{})
	for range 3 {
		began := time.Now()
		for range 20 {
			expect(t, s, take, "0 20 * 0 * 0")
		}
		killAll(t, s)
		harness.Check(t, s.Start())
		awaitReply(t, s, take+" COST 20", "0 20 0 0 * 0")
		if passed := time.Since(began); passed < time.Second {
			t.Fatalf("40 units were granted within %v", passed)
		}
		awaitReply(t, s, "EXISTS k", "0")
	}
}
