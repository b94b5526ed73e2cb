package persistence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestEitherDamagedRootIsRefused(t *testing.T) {
	for page := range 2 {
		d, path := directoryWithLog(t, 5)
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
		file := filepath.Join(path, boltFile)
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		content[page*os.Getpagesize()+rootOffset+rootSize-1] ^= 1
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path, hclog.NewNullLogger()); err == nil || !strings.Contains(err.Error(), "root page") {
			t.Errorf("root %d is damaged, and Open says: %v", page, err)
		}
	}
}
