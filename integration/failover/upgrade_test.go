//go:build unix

package failover

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"throttled/integration/harness"
)

// oldRules are accepted by release 1, and either refused or read differently now.
var oldRules = []string{
	"billed fixed-window 5 month FROM 2026-03-01T00:00:00+09:00", "ip:10.0.0.0/8 BLOCK", "ip:10.0.0.1/8 BLOCK", "“pasted” BLOCK",
}

// monthEnd returns when the window of the rule "billed" ends, for a key that has not been used.
func monthEnd(t *testing.T, s *harness.Server, key string) time.Time {
	t.Helper()
	reset := expect(t, s, "CL.TAKE "+key+" RULE billed", "0 5 4 ...").Ints()[4]
	return time.Now().Add(time.Duration(reset) * time.Millisecond).Round(time.Hour)
}

// fillRelease1 returns a function that checks that a later release has it all.
func fillRelease1(t *testing.T, s *harness.Server) (check func(*testing.T, *harness.Server)) {
	for _, rule := range oldRules {
		expect(t, s, "CL.RULE SET "+rule, "OK")
	}
	expect(t, s, "CL.TAKE quota fixed-window 100 1d COST 40", "0 100 60 ...")
	snapshot(t, s)
	expect(t, s, "CL.TAKE job concurrency 2 1d LEASE a ID once", "0 2 1 ...")
	end := monthEnd(t, s, "before")
	return func(t *testing.T, s *harness.Server) {
		t.Helper()
		awaitInfo(t, s, "cluster_format", "2")
		expect(t, s, "CL.PEEK quota fixed-window 100 1d", "0 100 60 ...")
		expect(t, s, "CL.TAKE job concurrency 2 1d LEASE a ID once", "0 2 1 ...")
		expect(t, s, "CL.RULE GET billed", oldRules[0]+" TZ UTC")
		if got := monthEnd(t, s, "after:"+s.Addr); !got.Equal(end) {
			t.Errorf("the month ended at %v, and now ends at %v", end, got)
		}
		for _, key := range []string{"ip:10.1.2.3", "ip:10.0.0.1/8", "“pasted”"} {
			expect(t, s, "CL.TAKE "+key, "1 0 0 ...")
		}
	}
}

func TestDataOfRelease1Opens(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.Binary = harness.Release1Binary(t)
	harness.Check(t, s.Start())
	check := fillRelease1(t, s)
	backup := filepath.Join(t.TempDir(), "backup")
	harness.Output(t, harness.Command(nil, s.Binary, "backup", "--from", s.Addr, backup))

	s.Kill()
	s.Binary = ""
	harness.Check(t, s.Start())
	check(t, s)
	snapshot(t, s)
	harness.Check(t, s.Restart())
	expect(t, s, "CL.RULE GET ip:10.1.2.3", "ip:10.0.0.0/8 BLOCK")
	harness.Check(t, s.Stop())
	s.Binary = harness.Release1Binary(t)
	wantRefusal(t, s, "run a newer throttled")

	restored := newServer(t)
	mustRun(t, "restore", "--data-dir", restored.DataDir, backup)
	harness.Check(t, restored.Start())
	check(t, restored)
}

func switchRelease(t *testing.T, c *harness.Cluster, s *harness.Server, binary string) {
	t.Helper()
	harness.Check(t, s.Stop())
	s.Binary = binary
	start(t, c)
}

func TestRollingUpgradeWithElectionsHalfway(t *testing.T) {
	t.Parallel()
	release1 := harness.Release1Binary(t)
	c := start(t, layOut(t, 3, harness.Config{Binary: release1}))
	last, first, second := roles(t, c)
	check := fillRelease1(t, last)

	// Until every member has the new release, each leader does only what release 1 understands.
	wantFormat1 := func() {
		t.Helper()
		wantText(t, expect(t, first, "CL.RULE SET ip:192.0.2.0/24 BLOCK", "ERR ...").String(), "format 2")
		expect(t, first, "CL.RULE GET ip:10.1.2.3", "(nil)")
		expect(t, first, "CL.PEEK inline fixed-window 5 month FROM 2026-03-01T00:00:00+09:00", "0 ...")
		expect(t, first, "CL.RULE SET halfway fixed-window 5 1h", "OK")
		expect(t, last, "CL.PEEK halfway", "0 5 ...")
		awaitInfo(t, first, "cluster_format", "1")
	}
	switchRelease(t, c, first, "")
	wantFormat1()
	switchRelease(t, c, second, "")
	makeLeader(t, first)
	wantFormat1()

	// Release 1 reads the new release's snapshots, and a node can still go back.
	outrunLog(t, first)
	wipe(t, last)
	start(t, c)
	switchRelease(t, c, second, release1)
	first.Kill()
	harness.Check(t, last.WaitReady())
	expect(t, last, "CL.PEEK quota fixed-window 100 1d", "0 100 60 ...")
	start(t, c)

	switchRelease(t, c, second, "")
	switchRelease(t, c, last, "")
	for _, s := range c.Nodes {
		check(t, s)
	}
	expect(t, first, "CL.RULE SET ip:192.0.2.0/24 BLOCK", "OK")

	wipe(t, last)
	last.Binary = release1
	harness.Check(t, last.Launch())
	awaitLog(t, last, "run a newer throttled", 1)
}

func TestRulesFileThroughARollingUpgrade(t *testing.T) {
	t.Parallel()
	const temporary = "x BLOCK FOR 1h\n"
	c, files := layOut(t, 3, harness.Config{Binary: harness.Release1Binary(t)}), map[*harness.Server]string{}
	for _, s := range c.Nodes {
		files[s] = giveRules(t, s, countRule(10))
	}
	last, first, second := roles(t, start(t, c))
	switchRelease(t, c, first, "")
	switchRelease(t, c, second, "")
	makeLeader(t, first)
	awaitInfo(t, first, "rules_file", "ok")
	expect(t, first, "CL.RULE SET k UNLIMITED", "ERR ...")
	for _, path := range files {
		writeFile(t, path, countRule(20)+temporary)
	}
	awaitReply(t, last, "CL.PEEK k", "0 20 ...")
	block := expect(t, last, "CL.RULE GET x", "x BLOCK UNTIL *").String()

	switchRelease(t, c, last, "")
	awaitInfo(t, first, "rules_digest", infoOf(t, first, "rules_file_digest"))
	expect(t, last, "CL.RULE GET x", block)
	for _, path := range files {
		writeFile(t, path, countRule(20))
	}
	awaitReply(t, last, "CL.RULE GET x", "(nil)")
}

func TestNewClusterHasTheNewestFormatBeforeItsFirstCall(t *testing.T) {
	t.Parallel()
	c := layOut(t, 3, harness.Config{})
	for _, s := range c.Nodes {
		harness.Check(t, s.Launch())
	}
	var reply harness.Reply
	harness.Eventually(t, func() (err error) {
		reply, err = c.Nodes[0].Do(strings.Fields("CL.RULE SET ip:192.0.2.0/24 BLOCK")...)
		if reply.IsError("TRYAGAIN") {
			return reply.Err()
		}
		return err
	})
	harness.Check(t, reply.Err())
}
