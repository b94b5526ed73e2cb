package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"throttled/integration/harness"
)

const clientsDir = "testdata/clients"

// withAndWithoutPassword gives a client nothing but a URL, so that every other
// option has its default. A password changes the opening commands.
func withAndWithoutPassword(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	t.Run("open", func(t *testing.T) { test(t, "redis://"+harness.InMemory(t).Addr) })
	t.Run("password", func(t *testing.T) { test(t, "redis://:"+password+"@"+startWithPassword(t).Addr) })
}

// wantResult returns a check for a client call's two results.
func wantResult[T any](t *testing.T, want T) func(T, error) {
	return func(got T, err error) {
		t.Helper()
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestRedisPy(t *testing.T) {
	python := needPython(t)
	withAndWithoutPassword(t, func(t *testing.T, url string) {
		runCheck(t, python, "check_redis_py.py", url)
		runCheck(t, python, "check_redis_py.py", url+"?protocol=3")
	})
}

func TestIoredis(t *testing.T) {
	node := needNode(t, clientsDir)
	withAndWithoutPassword(t, func(t *testing.T, url string) { runCheck(t, node, "check_ioredis.js", url) })
}

func TestNodeRedis(t *testing.T) {
	node := needNode(t, clientsDir)
	withAndWithoutPassword(t, func(t *testing.T, url string) { runCheck(t, node, "check_node_redis.js", url) })
}

func runCheck(t *testing.T, program, script, url string) {
	t.Helper()
	wantText(t, harness.Output(t, harness.Command(nil, program, filepath.Join(clientsDir, script), url)), "passed")
}
