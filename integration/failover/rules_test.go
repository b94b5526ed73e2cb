//go:build unix

package failover

import (
	"path/filepath"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestRulesAndScalesOutliveTheLeader(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, _ := roles(t, c)
	caller := follower.Client(t)
	caller.ExpectArgs([]string{"CL.RULE", "LOAD", "\"odd \\xff#\" BLOCK\nsvc:* fixed-window 100 1d ADAPT 40 60\nsvc:* sliding-log 5 1m SHADOW"}, "OK")
	caller.Expect("CL.RULE SET svc:abuser BLOCK FOR 1h", "OK")
	rules := caller.Call("CL.RULE", "LIST").String()
	caller.Expect("CL.TAKE svc:1 COST 30", "0 100 70 ...")
	caller.Expect("CL.REPORT svc:* 95", "OK")
	check := func(s *harness.Server) {
		t.Helper()
		expect(t, s, "CL.RULE LIST", rules)
		expect(t, s, "CL.PEEK svc:1", "0 80 50 ...")
		wantText(t, expect(t, s, "CL.INSPECT svc:1", "key ...").String(), "scale 0.8")
	}
	check(follower)
	killLeader(t, c)
	check(leaderOf(t, c))
	snapshot(t, leaderOf(t, c))
	for _, s := range c.Nodes {
		s.Kill()
	}
	check(start(t, c).Nodes[0])
}

func TestOnlyTheAdminChangesThingsThroughAFollower(t *testing.T) {
	t.Parallel()
	c := startThree(t, "--admin-password", "admin-secret")
	leader, follower, other := roles(t, c)
	user, admin := follower.Client(t), follower.Client(t)
	user.Expect("CL.TAKE k fixed-window 1 1h", "0 ...")
	commands := []string{"CL.RULE SET k UNLIMITED", "CL.RULE DEL k", "FLUSHALL", "CL.NODE TRANSFER " + idOf(t, leader), "CL.NODE REMOVE " + idOf(t, other)}
	for _, command := range append(commands, "CL.NODE BACKUP") {
		user.Expect(command, "NOPERM ...")
	}
	user.ExpectArgs([]string{"EVAL", "return redis.call('FLUSHALL')", "0"}, "NOPERM ...")
	user.Expect("MULTI", "OK")
	user.Expect(commands[0], "NOPERM ...")
	user.Expect("EXEC", "EXECABORT ...")
	user.Expect("CL.RULE LIST", "(empty)")
	user.Expect("EXISTS k", "1")
	awaitMembers(t, c.Nodes...)

	admin.Expect("AUTH admin admin-secret", "OK")
	for _, command := range commands {
		harness.Check(t, admin.Call(strings.Fields(command)...).Err())
	}
	for _, name := range []string{`"CL.RULE SET"`, `"CL.RULE DEL"`, "FLUSHALL", `"CL.NODE TRANSFER"`, `"CL.NODE REMOVE"`} {
		awaitLog(t, follower, `msg="admin command" command=`+name+" user=admin client="+admin.Net.LocalAddr().String(), 1)
	}
}

func TestRulesFileIsLoadedOnChangeAndNeverByAnElection(t *testing.T) {
	t.Parallel()
	c := layOut(t, 3, harness.Config{})
	files := map[*harness.Server]string{}
	for _, s := range c.Nodes {
		files[s] = filepath.Join(t.TempDir(), "rules")
		writeFile(t, files[s], "k fixed-window 10 1h\n")
		setFlag(s, "--rules", files[s])
	}
	leader, follower, other := roles(t, start(t, c))
	expect(t, follower, "CL.TAKE k", "0 10 9 ...")
	expect(t, follower, "CL.RULE SET k UNLIMITED", "ERR ...")
	expect(t, follower, "CL.RULE SET abuser BLOCK FOR 1h", "OK")

	// A node that comes to lead before it has set its new file aside does load it.
	const setAside = "rules file is not loaded"
	awaitLog(t, follower, setAside, 1)
	awaitLog(t, other, setAside, 1)
	writeFile(t, files[leader], "k fixed-window 20 1h\n")
	writeFile(t, files[follower], "k fixed-window 30 1h\n")
	awaitReply(t, other, "CL.PEEK k", "0 20 19 ...")
	awaitLog(t, follower, setAside, 2)
	makeLeader(t, follower)
	expect(t, other, "CL.PEEK k", "0 20 19 ...")
	makeLeader(t, other) // whose file is the first version still
	expect(t, other, "CL.PEEK k", "0 20 19 ...")

	writeFile(t, files[other], "k fixed-window 40 1h\n")
	awaitReply(t, leader, "CL.PEEK k", "0 40 39 ...")
	killLeader(t, c)
	expect(t, leader, "CL.PEEK k", "0 40 39 ...")
	expect(t, leader, "CL.PEEK abuser", "1 0 0 ...")
}
