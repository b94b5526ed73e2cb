package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func apiRule(count int) string { return fmt.Sprintf("api:* fixed-window %d 1h\n", count) }

// waitForCount also checks that the one unit used at the start stays used.
func waitForCount(t *testing.T, c *harness.Client, count int) {
	t.Helper()
	waitForReply(t, c, "CL.PEEK api:1", fmt.Sprintf("0 %d %d ...", count, count-1))
}

func startWithRules(t *testing.T, path string) (*harness.Server, *harness.Client) {
	s := harness.InMemory(t, "--rules", path)
	c := s.Client(t)
	c.Expect("CL.TAKE api:1", "0 10 9 ...")
	return s, c
}

func TestRulesFileOwnsTheStandingRules(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{Args: []string{"--rules", tempFile(t, "rules", apiRule(10))}}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.TAKE api:1", "0 10 9 ...")
		for _, change := range []string{"SET api:* UNLIMITED", "SET api:* token-bucket 1 1s SHADOW", "DEL api:*", "DEL api:* SHADOW", "LOAD #"} {
			c.Expect("CL.RULE "+change, "ERR ...")
		}
		c.Expect("CL.RULE SET api:* BLOCK FOR 1h", "OK")
		c.Expect("CL.TAKE api:1", "1 0 0 ...")
		c.Expect("CL.RULE DEL api:* TEMPORARY", "1")
		c.Expect("CL.TAKE api:1", "0 10 8 ...")
	})
}

func TestRulesFileIsReloaded(t *testing.T) {
	t.Parallel()
	path := tempFile(t, "rules", apiRule(10)+"old BLOCK\n")
	_, c := startWithRules(t, path)
	c.Expect("CL.RULE SET abuser BLOCK FOR 1h", "OK")

	writeFile(t, path, apiRule(20))
	waitForCount(t, c, 20)
	c.Expect("CL.RULE GET old", "(nil)")
	c.Expect("CL.RULE GET abuser", "abuser BLOCK UNTIL *")

	// As an editor saves, and with the old size and time, as some sync tools leave them.
	before, err := os.Stat(path)
	harness.Check(t, err)
	writeFile(t, path+".new", apiRule(30))
	harness.Check(t, os.Chtimes(path+".new", before.ModTime(), before.ModTime()))
	harness.Check(t, os.Rename(path+".new", path))
	waitForCount(t, c, 30)
}

func TestEveryEditThatParsesIsLoaded(t *testing.T) {
	t.Parallel()
	path := tempFile(t, "rules", apiRule(10)+"x BLOCK UNTIL 2199-01-01T00:00:00Z\nlast BLOCK\n")
	s, c := startWithRules(t, path)
	c.Expect("CL.TAKE x", "1 ...")
	writeFile(t, path, apiRule(10)+"last BLOCK\n")
	waitForReply(t, c, "CL.RULE GET x", "(nil)")
	writeFile(t, path, strings.TrimSpace(apiRule(10)))
	waitForReply(t, c, "CL.RULE GET last", "(nil)")
	harness.Check(t, s.WaitLog(`added=0 changed=0 removed="1: last BLOCK"`))
	writeFile(t, path, "# "+apiRule(10))
	waitForReply(t, c, "CL.RULE LIST", "(empty)")
}

// A mounted ConfigMap is rules -> ..data/rules, and an update swaps ..data.
func TestRulesFileFollowsASymlinkSwap(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("symbolic links need a privilege on Windows")
	}
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	publish := func(version string, count int) {
		harness.Check(t, os.Mkdir(in(version), 0o700))
		writeFile(t, in(version+"/rules"), apiRule(count))
		harness.Check(t, os.Symlink(version, in("..data_tmp")))
		harness.Check(t, os.Rename(in("..data_tmp"), in("..data")))
	}
	publish("..v1", 10)
	harness.Check(t, os.Symlink("..data/rules", in("rules")))
	_, c := startWithRules(t, in("rules"))
	publish("..v2", 20)
	harness.Check(t, os.RemoveAll(in("..v1")))
	waitForCount(t, c, 20)
}

func TestDamagedRulesFileKeepsTheOldRules(t *testing.T) {
	t.Parallel()
	overwrite := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for name, damage := range map[string]struct {
		do     func(path string) error
		logged string
	}{
		"missing":      {os.Remove, "cannot be used"},
		"empty":        {overwrite(""), "empty"},
		"half written": {overwrite(apiRule(99) + "login:* slidi"), "line 2"},
		"white space":  {overwrite(" \r\n"), "empty"},
		"bad line":     {overwrite(apiRule(99) + "\nlogin:* sliding-log 5 1M\n"), "line 3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := tempFile(t, "rules", apiRule(10)+"login:* sliding-log 5 1m\n")
			s, c := startWithRules(t, path)
			rules := c.Call("CL.RULE", "LIST").String()
			harness.Check(t, damage.do(path))
			harness.Check(t, s.WaitLog(damage.logged))
			c.Expect("CL.RULE LIST", rules)
			wantText(t, c.Call("INFO").Text, "rules_file:invalid")
			writeFile(t, path, apiRule(20))
			waitForCount(t, c, 20)
			wantText(t, c.Call("INFO").Text, "rules_file:ok")
		})
	}
}

func TestUntidyRulesFileGivesTheSameRules(t *testing.T) {
	t.Parallel()
	list := func(text string) []string {
		path := tempFile(t, "rules", text)
		if output, status := throttled(t, "check-rules", path); status != 0 {
			t.Errorf("check-rules refuses %q: %s", text, output)
		}
		return harness.InMemory(t, "--rules", path).Client(t).Call("CL.RULE", "LIST").Strings()
	}
	clean := list("api:* token-bucket 10 1m BURST 5\n用户:* BLOCK\n\"a #b\\x00\\xff\" UNLIMITED\n")
	untidy := list("\ufeffapi:*\tToken_Bucket  10 1m burst 5 # plans\r\n\r\n# abuse\r\n  用户:* block\t\r\n\"a #b\\x00\\xff\" unlimited\r\n")
	listedAgain := list(strings.Join(clean, "\n") + "\n")
	if len(clean) != 3 || !slices.Equal(untidy, clean) || !slices.Equal(listedAgain, clean) {
		t.Errorf("clean  %q\nuntidy %q\nlisted %q", clean, untidy, listedAgain)
	}
}

func TestBadRulesFileFailsTheCheckAndStartUp(t *testing.T) {
	t.Parallel()
	missing := filepath.Join(t.TempDir(), "missing")
	for path, wants := range map[string][]string{
		tempFile(t, "rules", "# plans\n\napi:* token-pail 1 1s\n"): {"line 3", "token-pail"},
		tempFile(t, "rules", "a*b BLOCK\n"):                        {"line 1", "*"},
		tempFile(t, "rules", apiRule(1)+apiRule(2)):                {"line 2"},
		tempFile(t, "rules", "\"open BLOCK\n"):                     {"line 1"},
		tempFile(t, "rules", "\n \n"):                              {"empty"},
		tempFile(t, "rules", "“api:*” BLOCK\n"):                    {"line 1", "U+201C"},
		tempFile(t, "rules", "api:*\u00a0BLOCK\n"):                 {"line 1", "no-break space"},
		tempFile(t, "rules", "ip:203.0.113.0/33 BLOCK\n"):          {"line 1", "from 0 to 32"},
		missing: {missing},
	} {
		output, status := throttled(t, "check-rules", path)
		if status == 0 {
			t.Errorf("check-rules accepts a file with a fault at %q", wants)
		}
		wantText(t, output, wants...)
		wantRefusal(t, harness.Config{Args: []string{"--rules", path}}, wants...)
	}
}
