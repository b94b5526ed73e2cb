//go:build unix

package failover

import (
	"path/filepath"
	"testing"
	"time"

	"throttled/integration/harness"
	"throttled/internal/fault/script"
)

// skewable prepares a node that is down for a wrong wall clock, and returns how to set it.
func skewable(t *testing.T, s *harness.Server) (setSkew func(time.Duration)) {
	path := filepath.Join(t.TempDir(), "script")
	s.Tags, s.Env = []string{"faults"}, append(s.Env, script.Variable+"="+path)
	return func(skew time.Duration) { harness.Check(t, script.Script{Skew: skew}.Write(path)) }
}

func TestOnlyAMajorityOfWallClocksMovesTime(t *testing.T) {
	t.Parallel()
	const take = "CL.TAKE k token-bucket 1 30m"
	c := layOut(t, 3, harness.Config{})
	fast, second, honest := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	skewFast, skewSecond := skewable(t, fast), skewable(t, second)
	start(t, c)
	makeLeader(t, honest)
	expect(t, honest, take, "0 ...")

	skewFast(time.Hour)
	awaitLog(t, fast, "clock is more than a second from the cluster's", 1)
	makeLeader(t, fast)
	expect(t, fast, take, "1 ...")
	honest.Kill() // the fast clock is now half of those that answer
	fast.Kill()
	harness.Check(t, fast.Start())
	makeLeader(t, fast)
	expect(t, fast, take, "1 ...")

	skewSecond(time.Hour)
	awaitReply(t, fast, take, "0 ...")

	// The cluster is now an hour ahead of the true time, and must not go back to it.
	skewFast(0)
	skewSecond(0)
	killAll(t, fast, second)
	makeLeader(t, start(t, c).Nodes[2])
	if wait := expect(t, honest, take, "1 ...").Ints()[3]; wait > (30 * time.Minute).Milliseconds() {
		t.Errorf("time has gone back: a bucket that refills in 30 minutes asks for %d ms", wait)
	}
	expect(t, honest, "CL.TAKE brief token-bucket 1 50ms", "0 ...")
	awaitReply(t, honest, "CL.TAKE brief token-bucket 1 50ms", "0 ...")
}
