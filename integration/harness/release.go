package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Release1 is the commit of release 0.1.0, which wrote data format 1.
const Release1 = "19ca9bc"

// ErrNoHistory says that the checkout cannot supply a release's source, as in a shallow clone or an archive.
var ErrNoHistory = errors.New("the project's history does not have commit " + Release1)

// BuildRelease1 compiles release 1 from the project's history, with the hooks
// for faults, and returns the binary's path. The binary is kept in the user's cache.
var BuildRelease1 = sync.OnceValues(func() (string, error) {
	if exec.Command("git", "-C", Root(), "cat-file", "-e", Release1+"^{commit}").Run() != nil {
		return "", ErrNoHistory
	}
	dir, lock, err := lockCache("release-" + Release1)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	binary := binaryIn(dir)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	source, err := os.MkdirTemp(dir, "source")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(source)
	for _, args := range [][]string{
		{"git", "-C", Root(), "archive", "--output", filepath.Join(source, "source.tar"), Release1},
		{"tar", "-xf", "source.tar"},
		{"go", "build", "-buildvcs=false", "-pgo=off", "-tags=faults", "-ldflags=-X main.version=0.1.0", "-o", binary, "./cmd/throttled"},
	} {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = source
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%v: %w\n%s", cmd, err, out)
		}
	}
	return binary, nil
})

// Release1Binary is BuildRelease1 for a test, which it skips where there is no history.
func Release1Binary(t testing.TB) string {
	t.Helper()
	binary, err := BuildRelease1()
	if errors.Is(err, ErrNoHistory) {
		t.Skip(err)
	}
	Check(t, err)
	return binary
}

// lockCache makes a folder in the user's cache, and keeps other processes from building in it.
func lockCache(name string) (dir string, lock *flock.Flock, err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(cache, "throttled-test", name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", nil, err
	}
	lock = flock.New(filepath.Join(dir, "lock"))
	return dir, lock, lock.Lock()
}

func binaryIn(dir string) string {
	if runtime.GOOS == "windows" {
		return filepath.Join(dir, "throttled.exe")
	}
	return filepath.Join(dir, "throttled")
}
