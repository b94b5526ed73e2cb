package integration

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// inBothModes runs a test on an in-memory server and on a durable one, whose
// replies take the path through Raft.
func inBothModes(t *testing.T, cfg harness.Config, test func(*testing.T, *harness.Server)) {
	for mode, inMemory := range map[string]bool{"in-memory": true, "durable": false} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			cfg := cfg
			cfg.InMemory = inMemory
			test(t, harness.Start(t, cfg))
		})
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%.4000s", want, got)
		}
	}
}

func send(t *testing.T, c *harness.Client, wire string) {
	t.Helper()
	_, err := c.Write([]byte(wire))
	harness.Check(t, err)
}

func wantClosed(t *testing.T, c *harness.Client) {
	t.Helper()
	reply, err := c.Receive()
	if err == nil || isTimeout(err) {
		t.Fatalf("the connection is still open: %v, %v", reply, err)
	}
}

func isTimeout(err error) bool {
	var netErr net.Error
	return errors.As(err, &netErr) && netErr.Timeout()
}

func waitForInfo(t *testing.T, c *harness.Client, field string, want int64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := c.InfoInt(field); got != want {
			return fmt.Errorf("%s is %d, want %d", field, got, want)
		}
		return nil
	})
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Check(t, err)
	return string(data)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	harness.Check(t, os.WriteFile(path, []byte(text), 0o600))
}

func tempFile(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	writeFile(t, path, text)
	return path
}

// needPython returns a Python that has redis-py.
func needPython(t *testing.T) string {
	t.Helper()
	python := harness.Need(t, "python3")
	if _, status := harness.Run(t, harness.Command(nil, python, "-c", "import redis")); status != 0 {
		harness.Missing(t, "python3 cannot import redis")
	}
	return python
}

// needNode returns Node.js, if the npm packages of dir are installed.
func needNode(t *testing.T, dir string) string {
	t.Helper()
	node := harness.Need(t, "node")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		harness.Missing(t, "`npm ci` has not been run in "+dir)
	}
	return node
}

func waitForReply(t *testing.T, c *harness.Client, command, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if reply := c.Call(strings.Fields(command)...); !reply.Matches(want) {
			return fmt.Errorf("%s gives %v, want %s", command, reply, want)
		}
		return nil
	})
}

// buildGo builds one program of the module at dir and returns its path.
func buildGo(t *testing.T, dir, target string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "program.exe")
	cmd := harness.Command(nil, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, target)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return binary
}
