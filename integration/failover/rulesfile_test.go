//go:build unix

package failover

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func countRule(count int) string { return fmt.Sprintf("k fixed-window %d 1h\n", count) }

// giveRules gives a node a rules file of its own from its next start, and returns the path.
func giveRules(t *testing.T, s *harness.Server, text string) string {
	path := filepath.Join(t.TempDir(), "rules")
	writeFile(t, path, text)
	setFlag(s, "--rules", path)
	return path
}

func startWithRules(t *testing.T, text string) (*harness.Cluster, map[*harness.Server]string) {
	c, files := layOut(t, 3, harness.Config{HTTP: true}), map[*harness.Server]string{}
	for _, s := range c.Nodes {
		files[s] = giveRules(t, s, text)
	}
	return start(t, c), files
}

func restart(t *testing.T, s *harness.Server) {
	t.Helper()
	harness.Check(t, s.Restart())
	awaitInfo(t, s, "raft_ready", "1")
}

// awaitFileState waits until INFO has a state, and checks that the metric agrees.
func awaitFileState(t *testing.T, s *harness.Server, state string) {
	t.Helper()
	awaitInfo(t, s, "rules_file", state)
	response, err := http.Get("http://" + s.HTTPAddr + "/metrics")
	harness.Check(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	harness.Check(t, err)
	if want := fmt.Sprintf("throttled_rules_file{state=%q} 1", state); !strings.Contains(string(metrics), want) {
		t.Errorf("the metrics of %s lack %s", s.Addr, want)
	}
}

func TestRollingRestartLoadsTheNewRulesFile(t *testing.T) {
	t.Parallel()
	c, _ := startWithRules(t, countRule(3)+"x BLOCK FOR 1h\n")
	expect(t, c.Nodes[0], "CL.TAKE k", "0 3 2 ...")
	expect(t, c.Nodes[0], "CL.RULE SET k UNLIMITED", "ERR ...")
	expect(t, c.Nodes[0], "CL.RULE SET abuser BLOCK FOR 1h", "OK")
	block := expect(t, c.Nodes[0], "CL.RULE GET x", "x BLOCK UNTIL *").String()
	for _, s := range c.Nodes {
		giveRules(t, s, countRule(1000)+"x BLOCK FOR 1h\n")
		restart(t, s)
	}
	for _, s := range c.Nodes {
		awaitFileState(t, s, "ok")
		expect(t, s, "CL.PEEK k", "0 1000 999 ...")
		expect(t, s, "CL.RULE GET x", block)
		expect(t, s, "CL.PEEK abuser", "1 ...")
	}
}

func TestOneNodesRulesFileNeverWins(t *testing.T) {
	t.Parallel()
	c, files := startWithRules(t, countRule(10))
	stale, second, third := roles(t, c)

	// The leader loads a file that it does not have itself.
	writeFile(t, files[second], countRule(20))
	writeFile(t, files[third], "# the same rule\r\nk  FIXED-WINDOW 20 60m")
	awaitReply(t, stale, "CL.PEEK k", "0 20 ...")
	awaitLog(t, stale, `changed="1: k fixed-window 20 `, 1)
	awaitFileState(t, stale, "differs")
	awaitFileState(t, second, "ok")

	stale.Kill()
	harness.Check(t, stale.Start())
	awaitMembers(t, c.Nodes...)
	makeLeader(t, stale)
	warnings := strings.Count(stale.Log(), "rules file differs")
	writeFile(t, files[second], countRule(30)) // so that no file has a majority
	awaitLog(t, second, "rules file differs", 1)
	awaitLog(t, stale, "rules file differs", max(warnings, 1))
	awaitFileState(t, stale, "differs")
	expect(t, third, "CL.PEEK k", "0 20 ...")

	writeFile(t, files[stale], countRule(30))
	awaitReply(t, third, "CL.PEEK k", "0 30 ...")
	awaitFileState(t, third, "differs")
}

func TestMemberWithABadRulesFileStartsOnTheStoredRules(t *testing.T) {
	t.Parallel()
	c, files := startWithRules(t, countRule(10))
	_, follower, _ := roles(t, c)
	writeFile(t, files[follower], "k fixed-windo 99 1h\n")
	awaitFileState(t, follower, "invalid")
	restart(t, follower)
	makeLeader(t, follower)
	awaitFileState(t, follower, "invalid")
	awaitLog(t, follower, "rules file is invalid", 1)
	expect(t, follower, "CL.PEEK k", "0 10 ...")
	writeFile(t, files[follower], countRule(10))
	awaitFileState(t, follower, "ok")
}

func TestRulesFileGainsAndLosesTheRulesByAMajority(t *testing.T) {
	t.Parallel()
	c := start(t, layOut(t, 3, harness.Config{HTTP: true}))
	first, second, third := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	giveRules(t, first, countRule(10))
	restart(t, first)
	makeLeader(t, first)
	expect(t, first, "CL.RULE SET k UNLIMITED", "OK")
	awaitFileState(t, first, "differs")

	giveRules(t, second, countRule(10))
	restart(t, second)
	awaitReply(t, third, "CL.PEEK k", "0 10 ...")
	awaitFileState(t, third, "differs")
	makeLeader(t, third)
	expect(t, third, "CL.RULE SET k UNLIMITED", "ERR ...")

	dropFlag(second, "--rules")
	restart(t, second)
	awaitFileState(t, third, "ok")
	expect(t, third, "CL.PEEK k", "0 10 ...")
	expect(t, third, "CL.RULE SET k UNLIMITED", "OK")
}

func TestLoneNodeLoadsItsRulesFileBeforeItsFirstCall(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	path := giveRules(t, s, countRule(10)+"x BLOCK FOR 1h\n")
	harness.Check(t, s.Start())
	block := expect(t, s, "CL.RULE GET x", "x BLOCK UNTIL *").String()
	snapshot(t, s)
	harness.Check(t, s.Stop())
	writeFile(t, path, "x BLOCK FOR 1h\n"+countRule(20))
	harness.Check(t, s.Start())
	expect(t, s, "CL.PEEK k", "0 20 ...")
	expect(t, s, "CL.RULE GET x", block)
}
