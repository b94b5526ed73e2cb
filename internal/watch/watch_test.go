package watch

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyContentThatHasChangedAndSettledIsLoaded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "file")
		write := func(content string, polls time.Duration) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(polls * interval)
			synctest.Wait()
		}
		var loaded []string
		write("first", 0)
		files := &Files{Paths: []string{path}, Load: func(contents [][]byte) error { loaded = append(loaded, string(contents[0])); return nil }}
		if err := files.Read(); err != nil {
			t.Fatal(err)
		}
		go files.Follow(t.Context(), slog.New(slog.DiscardHandler))
		write("first", 10)
		write("sec", steadyPolls)
		write("second", 10)
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * interval)
		if !files.Unusable() {
			t.Error("a missing file counts as usable")
		}
		write("third", 10)
		if files.Unusable() {
			t.Error("a file that has been mended counts as unusable")
		}
		if want := []string{"first", "second", "third"}; !slices.Equal(loaded, want) {
			t.Errorf("loaded %q, want %q", loaded, want)
		}
	})
}
