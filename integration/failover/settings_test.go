//go:build unix

package failover

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// awaitMetric waits until a node's metrics have a line.
func awaitMetric(t *testing.T, s *harness.Server, line string) {
	t.Helper()
	harness.Eventually(t, func() error {
		response, err := http.Get("http://" + s.HTTPAddr + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if !strings.Contains(string(body), "\n"+line+"\n") {
			return errors.Join(fmt.Errorf("the metrics of %s lack %s", s.Addr, line), err)
		}
		return nil
	})
}

func TestStrictFollowerOfARelaxedLeader(t *testing.T) {
	t.Parallel()
	c := layOut(t, 3, harness.Config{HTTP: true, Args: []string{"--max-memory", "100MB", "--durability", "relaxed"}})
	leader, alike, strict := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	setFlag(alike, "--max-memory", "97MB")
	setFlag(strict, "--max-memory", "200MB")
	setFlag(strict, "--durability", "strict")
	start(t, c)
	makeLeader(t, leader)

	const calls = 100
	caller, onLeader := strict.Client(t), leader.Client(t)
	before := onLeader.InfoInt("raft_applied_index")
	for range calls {
		caller.Expect("CL.TAKE k fixed-window 1000 365d", "0 ...")
	}
	if entries := onLeader.InfoInt("raft_applied_index") - before; entries < calls {
		t.Errorf("%d calls in a row were answered after only %d commits", calls, entries)
	}

	awaitLog(t, strict, "settings differ from the leader's", 1)
	awaitMetric(t, strict, `throttled_settings_differ{setting="durability"} 1`)
	awaitMetric(t, strict, `throttled_settings_differ{setting="max_memory"} 1`)
	awaitMetric(t, strict, `throttled_settings_differ{setting="release"} 0`)
	awaitMetric(t, alike, `throttled_settings_differ{setting="max_memory"} 0`)
	for _, line := range onLeader.Call("CL.NODE", "LIST").Strings() {
		_, differs, _ := strings.Cut(line, " differs=")
		if want := map[bool]string{true: "durability,max_memory"}[strings.Contains(line, strict.PeerAddr)]; differs != want {
			t.Errorf("CL.NODE LIST has %q, want differs to be %q", line, want)
		}
	}
}

func TestElectionTimeoutFlag(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Config{Args: []string{"--election-timeout", "20s"}})
	awaitInfo(t, s, "raft_election_timeout_ms", "20000")
	s.Kill()
	for _, value := range []string{"349ms", "31s"} {
		setFlag(s, "--election-timeout", value)
		wantRefusal(t, s, "--election-timeout must be from 350ms to 30s")
	}
}
