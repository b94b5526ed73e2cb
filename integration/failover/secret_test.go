//go:build unix

package failover

import (
	"path/filepath"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestWrongSecretIsRefused(t *testing.T) {
	t.Parallel()
	const wrong = "not-the-secret-of-this-cluster"
	c := startThree(t)
	leader, _, outsider := roles(t, c)
	expect(t, leader, "CL.TAKE k fixed-window 5 1h", "0 ...")
	wipe(t, outsider)
	setFlag(outsider, "--cluster-secret", wrong)
	harness.Check(t, outsider.Launch())
	awaitLog(t, outsider, "different --cluster-secret", 1)
	awaitLog(t, leader, "different --cluster-secret", 1)
	expect(t, outsider, "CL.TAKE k fixed-window 5 1h", "TRYAGAIN ...")
	awaitInfo(t, outsider, "raft_applied_index", "0")
	awaitInfo(t, outsider, "raft_cluster_id", "")
	expect(t, leader, "CL.PEEK k fixed-window 5 1h", "0 5 4 ...")
	for _, s := range c.Nodes {
		if strings.Contains(s.Log(), wrong) || strings.Contains(s.Log(), harness.ClusterSecret) {
			t.Errorf("%s has logged a secret", s.Addr)
		}
	}
}

func TestSecretRotatesByFileWithoutARestart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "secret")
	writeFile(t, file, "the-old-secret\n")
	c := layOut(t, 3, harness.Config{Args: []string{"--cluster-secret-file", file}})
	for _, s := range c.Nodes {
		dropFlag(s, "--cluster-secret")
	}
	l := startLoad(t, start(t, c).Nodes...)
	for step, secrets := range []string{"the-old-secret\nthe-new-secret\n", "the-new-secret\nthe-old-secret\n", "the-new-secret\n"} {
		writeFile(t, file, secrets)
		for _, s := range c.Nodes {
			awaitLog(t, s, "a file changed and was read again", step+1)
		}
		makeLeader(t, c.Nodes[step]) // which takes new connections
		l.progress()
	}
	l.verify(c.Nodes[0])

	restarted := c.Nodes[0]
	dropFlag(restarted, "--cluster-secret-file")
	restarted.Kill()
	setFlag(restarted, "--cluster-secret", "the-old-secret")
	harness.Check(t, restarted.Launch())
	awaitLog(t, restarted, "different --cluster-secret", 1)
	restarted.Kill()
	setFlag(restarted, "--cluster-secret", "the-new-secret")
	start(t, c)
}
