//go:build unix

package failover

import (
	"os"
	"path/filepath"
	"testing"

	"throttled/integration/harness"
)

func newServer(t *testing.T) *harness.Server {
	t.Helper()
	s, err := harness.NewServer(harness.Config{})
	harness.Check(t, err)
	harness.Adopt(t, s)
	return s
}

func TestBackupRestoresIntoOneNodeOrThree(t *testing.T) {
	t.Parallel()
	source := startThree(t)
	leader, follower, _ := roles(t, source)
	populate(t, leader)
	l := startLoad(t, source.Nodes...)
	backUp(t, leader) // beside changes that are in doubt
	l.stop()
	file := backUp(t, follower)
	expect(t, leader, "CL.TAKE later fixed-window 1 1h", "0 ...")

	lone := newServer(t)
	wantText(t, mustRun(t, "restore", "--data-dir", lone.DataDir, file), "and 3 rules")
	harness.Check(t, lone.Start())
	wantPopulated(t, lone)
	l.verify(lone)
	expect(t, lone, "EXISTS later", "0")
	if infoOf(t, lone, "raft_cluster_id") == infoOf(t, leader, "raft_cluster_id") {
		t.Error("the restored cluster has the id of the one that still runs")
	}
	killAll(t, source.Nodes...)

	three := layOut(t, 3, harness.Config{})
	restored := byPeerAddress(three)[1] // not the one that would found a cluster
	mustRun(t, "restore", "--data-dir", restored.DataDir, file)
	start(t, three)
	restored.Kill()
	l.verify(leaderOf(t, three))
	wantPopulated(t, leaderOf(t, three))
}

func TestBackupUnderLoadHasEveryEarlierGrant(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Config{})
	l := startLoad(t, s)
	before := l.grants.Load()
	file := backUp(t, s)
	l.stop()
	restored := newServer(t)
	mustRun(t, "restore", "--data-dir", restored.DataDir, file)
	harness.Check(t, restored.Start())
	var used int64
	for key := range loadKeys {
		used += loadCount(key) - restored.Client(t).ExpectArgs(loadCall("CL.PEEK", key), "0 ...").Ints()[2]
	}
	if after := l.grants.Load(); used < before || used > after {
		t.Errorf("the backup has %d grants, and there were %d before it and %d after", used, before, after)
	}
}

func TestRestoreRefusesBadBackupsAndUsedDirectories(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Config{})
	populate(t, s)
	file := backUp(t, s)
	expect(t, s, "CL.TAKE later fixed-window 1 1h", "0 ...")
	wantFailure := func(cause string, args ...string) {
		t.Helper()
		output, status := throttled(t, args...)
		wantText(t, output, cause)
		if status == 0 {
			t.Errorf("%v succeeded", args)
		}
	}
	wantFailure("in use", "restore", "--data-dir", s.DataDir, file)
	wantFailure("in use", "recover", "--data-dir", s.DataDir)
	harness.Check(t, s.Stop())
	wantFailure("never overwritten", "restore", "--data-dir", s.DataDir, file)
	harness.Check(t, s.Start())
	expect(t, s, "EXISTS later", "1")
	s.Kill()

	good, target := string(readFile(t, file)), t.TempDir()
	for cause, content := range map[string]string{
		"cut short":                good[:len(good)-1],
		"checksum":                 good[:len(good)-1] + string([]byte{^good[len(good)-1]}),
		"not a throttled snapshot": "REDIS0011",
		"run a newer throttled":    "throttled snapshot\n\x7f" + good[20:],
	} {
		bad := filepath.Join(t.TempDir(), "bad")
		writeFile(t, bad, content)
		wantFailure(cause, "restore", "--data-dir", target, bad)
	}
	wantFailure("no state to recover", "recover", "--data-dir", target)
	wantFailure("missing or empty", "recover", "--data-dir", t.TempDir())
	mustRun(t, "restore", "--data-dir", target, file)

	unwritten := filepath.Join(t.TempDir(), "backup")
	wantFailure("cannot back up", "backup", "--from", s.Addr, unwritten)
	if _, err := os.Stat(unwritten); err == nil {
		t.Error("a backup that failed has left a file")
	}
}

func TestRecoverAfterTheLossOfAMajority(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	survivor, lost, returning := roles(t, c) // only the leader is sure to have every grant
	populate(t, survivor)
	l := startLoad(t, c.Nodes...)
	snapshot(t, survivor)
	l.progress()
	killAll(t, c.Nodes...)
	l.stop()
	wantText(t, mustRun(t, "recover", "--data-dir", survivor.DataDir), "recovered", "and 3 rules")

	wipe(t, lost)
	harness.Check(t, survivor.Launch())
	harness.Check(t, lost.Launch())
	awaitMembers(t, survivor, lost)
	l.verify(lost)
	wantRefusal(t, returning, "from another cluster")
	wipe(t, returning)
	start(t, c)
	survivor.Kill()
	harness.Check(t, returning.WaitReady())
	wantPopulated(t, returning)
}
