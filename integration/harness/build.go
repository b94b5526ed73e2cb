// Package harness owns what the black-box tests and the benchmark share:
// building the real binary, running it as one node or as a cluster, and a raw
// RESP client. Functions that return an error work anywhere; those that take a
// testing.TB wrap them and clean up when the test ends.
package harness

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// Root returns the top directory of the checkout that this package came from.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var builds = struct {
	sync.Mutex
	byFlags map[string]func() (string, error)
}{byFlags: map[string]func() (string, error){}}

// Build compiles the server with the given build tags, once for each process,
// and returns the binary's path. A caller built with the race detector gets a
// server built with it too.
func Build(tags ...string) (string, error) {
	flags := []string{"-buildvcs=false", "-tags=" + strings.Join(tags, ",")}
	if Race {
		flags = append(flags, "-race")
	}
	// Profile-guided optimization compiles every dependency once more, and is slow after each edit.
	if Race || len(tags) > 0 || os.Getenv("THROTTLED_TEST_NO_PGO") == "1" {
		flags = append(flags, "-pgo=off")
	}
	key := strings.Join(flags, " ")
	builds.Lock()
	if builds.byFlags[key] == nil {
		builds.byFlags[key] = sync.OnceValues(func() (string, error) { return build(flags) })
	}
	once := builds.byFlags[key]
	builds.Unlock()
	return once()
}

// build keeps one binary for each checkout and set of flags in the user's
// cache, so that test packages share one link and `go build` skips even that
// while the source is unchanged.
func build(flags []string) (string, error) {
	if err := WatchSources(Root()); err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(Root() + strings.Join(flags, " ")))
	dir, lock, err := lockCache(fmt.Sprintf("%x", sum[:8]))
	if err != nil {
		return "", err
	}
	defer lock.Close()

	binary := binaryIn(dir)
	args := append(append([]string{"build", "-o", binary}, flags...), "./cmd/throttled")
	cmd := exec.Command("go", args...)
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return binary, nil
}

// WatchSources lists every directory under root. `go test` caches a result
// until something that the test process itself read has changed, so without
// this it would report a stale pass for code that only a child process reads.
func WatchSources(root string) error {
	return filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && path != root && d.IsDir() && (d.Name()[0] == '.' || d.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return err
	})
}
