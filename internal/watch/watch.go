// Package watch follows files that operators change while the server runs.
package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"
)

const (
	// Files are polled by name, which is all that survives an editor's rename,
	// Kubernetes's swap of a symlink, and a file system that sends no events.
	interval = 250 * time.Millisecond
	// steadyPolls is how often new content must be seen again, so that a file that is being written is left alone.
	steadyPolls = 2

	maxFile = 16 << 20
)

// Files is some files that belong together, and the content that was last taken from them.
type Files struct {
	paths []string
	load  func(contents [][]byte) error
	taken reading
}

type reading struct {
	contents [][]byte
	failure  string
}

func (r reading) equal(other reading) bool {
	return r.failure == other.failure && slices.EqualFunc(r.contents, other.contents, bytes.Equal)
}

// Load reads the files and gives their contents to load, which must keep its old value if it fails.
func Load(load func(contents [][]byte) error, paths ...string) (*Files, error) {
	f := &Files{paths: paths, load: load}
	f.taken = f.read()
	return f, f.take()
}

func (f *Files) take() error {
	if f.taken.failure != "" {
		return errors.New(f.taken.failure)
	}
	return f.load(f.taken.contents)
}

func (f *Files) read() (r reading) {
	for _, path := range f.paths {
		content, err := ReadFile(path)
		if err != nil {
			return reading{failure: err.Error()}
		}
		r.contents = append(r.contents, content)
	}
	return r
}

// ReadFile is os.ReadFile with a bound on the size.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, fmt.Errorf("%s is larger than 16 MiB", path)
	}
	return content, err
}

// Follow loads the files again whenever their content has changed and settled, until ctx ends.
func (f *Files) Follow(ctx context.Context, logger *slog.Logger) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	seen, steady := f.taken, 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if now := f.read(); now.equal(seen) {
			steady++
		} else {
			seen, steady = now, 0
		}
		if steady != steadyPolls || seen.equal(f.taken) {
			continue
		}
		f.taken = seen
		if err := f.take(); err != nil {
			logger.Error("a file changed and cannot be used, so the old value stays", "files", f.paths, "error", err)
		} else {
			logger.Info("a file changed and was read again", "files", f.paths)
		}
	}
}
