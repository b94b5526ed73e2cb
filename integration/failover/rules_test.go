//go:build unix

package failover

import (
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
