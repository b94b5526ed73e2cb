//go:build unix

package failover

import (
	"slices"
	"testing"

	"throttled/integration/harness"
)

// A node that restarts without a majority applies only its snapshot, so the
// applied index would pick the node with the later snapshot and the shorter log.
func TestLastLogEntryPicksTheBestSurvivor(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	leader, fresh, stale := roles(t, c)
	snapshot(t, stale)
	stale.Kill()
	caller := leader.Client(t)
	for range 90 {
		caller.Expect("CL.TAKE k fixed-window 100 365d", "0 ...")
	}
	killAll(t, leader, fresh)

	lastEntry := func(s *harness.Server) []int64 {
		harness.Check(t, s.Launch())
		defer s.Kill()
		awaitInfo(t, s, "raft_ready", "0")
		conn := s.Client(t)
		return []int64{conn.InfoInt("raft_last_log_term"), conn.InfoInt("raft_last_log_index")}
	}
	if ofFresh, ofStale := lastEntry(fresh), lastEntry(stale); slices.Compare(ofFresh, ofStale) <= 0 || ofStale[0] == 0 {
		t.Fatalf("the node with every grant ends at %v, and the one with none at %v", ofFresh, ofStale)
	}
	mustRun(t, "recover", "--data-dir", fresh.DataDir)
	wipe(t, leader)
	wipe(t, stale)
	start(t, c)
	expect(t, fresh, "CL.TAKE k fixed-window 100 365d", "0 100 9 ...")
}
