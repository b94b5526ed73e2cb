package persistence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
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

func TestAnotherProgramsLogIsRefusedUntouched(t *testing.T) {
	path := t.TempDir()
	file := filepath.Join(path, boltFile)
	foreign, err := raftboltdb.NewBoltStore(file)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(foreign.StoreLog(&raft.Log{Index: 1, Term: 1}), foreign.Close()); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(file)
	_, err = Open(path, hclog.NewNullLogger())
	if after, _ := os.ReadFile(file); err == nil || string(after) != string(before) {
		t.Fatalf("Open says %v, and the file is unchanged: %t", err, string(after) == string(before))
	}
}
