package integration

import (
	"fmt"
	"strings"
	"testing"

	"throttled/integration/harness"
)

const password, adminPassword = "for-services", "for-operators"

func startWithPassword(t *testing.T, args ...string) *harness.Server {
	return harness.Start(t, harness.Config{InMemory: true, Password: password, Args: append(args, "--password", password)})
}

func TestSecretsStayOutOfLogsAndReplies(t *testing.T) {
	t.Parallel()
	const mistyped = "for-servises"
	s := startWithPassword(t, "--admin-password", adminPassword)
	c := s.Client(t)
	replies, err := c.Pipeline(
		[]string{"AUTH", mistyped}, []string{"HELLO", "3", "AUTH", "admin", mistyped}, []string{"AUTH", "admin", adminPassword},
		[]string{"INFO", "everything"}, []string{"CONFIG", "GET", "*"}, []string{"CLIENT", "LIST"}, []string{"FLUSHALL"})
	harness.Check(t, err)
	harness.Check(t, s.Stop())
	for _, secret := range []string{password, adminPassword, mistyped} {
		if shown := fmt.Sprint(replies, s.Log()); strings.Contains(shown, secret) {
			t.Errorf("%q is in:\n%s", secret, shown)
		}
	}
}

func TestAdminChangesAreLogged(t *testing.T) {
	t.Parallel()
	s := startWithPassword(t, "--admin-password", adminPassword)
	for _, command := range [][]string{
		{"CL.RULE", "SET", "k\nlevel=ERROR forged", "BLOCK"},
		{"CL.RULE", "DEL", "k\nlevel=ERROR forged"},
		{"CL.RULE", "LOAD", "j BLOCK"},
		{"EVAL", "return redis.call('FLUSHDB')", "0"},
		{"FLUSHALL"},
	} {
		c := s.Client(t)
		c.Expect("AUTH admin "+adminPassword, "OK")
		harness.Check(t, c.Call(command...).Err())
		harness.Check(t, s.WaitLog(c.Net.LocalAddr().String()))
	}
	if log := s.Log(); strings.Count(log, "user=admin") < 5 || strings.Contains(log, "\nlevel=ERROR forged") {
		t.Errorf("want five lines with user=admin, and none forged:\n%s", log)
	}
}

func TestAdminCheckSeesThroughScriptsInTransactions(t *testing.T) {
	t.Parallel()
	c := startWithPassword(t, "--admin-password", adminPassword).Client(t)
	sha := c.Call("SCRIPT", "LOAD", "return redis.call('CL.RULE', 'SET', 'k', 'BLOCK')").Text
	c.Expect("EVALSHA "+sha+" 0", "NOPERM ...")
	replies, err := c.Pipeline([]string{"MULTI"}, []string{"EVALSHA", sha, "0"}, []string{"EXEC"})
	harness.Check(t, err)
	wantText(t, fmt.Sprint(replies), "NOPERM")
	c.Expect("CL.RULE LIST", "(empty)")
}

func TestCommandsAreSmallBeforeAuth(t *testing.T) {
	t.Parallel()
	s := startWithPassword(t)
	c := s.Client(t)
	large := strings.Repeat("x", 100<<10)
	// The larger bound holds from the very next command, even in the same write.
	replies, err := c.Pipeline([]string{"RESET"}, []string{"AUTH", password}, []string{"ECHO", large})
	if err != nil || replies[2].Text != large {
		t.Fatalf("a large ECHO behind AUTH: %.200v, %v", replies, err)
	}
	c.Expect("RESET", "RESET")
	send(t, c, "*2\r\n$4\r\nAUTH\r\n$100000\r\n")
	c.Next("ERR ...")
	wantClosed(t, c)
}
