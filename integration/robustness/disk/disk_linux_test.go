package disk

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"throttled/integration/harness"
)

func mounted(t *testing.T) *Disk {
	d, err := New()
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { harness.Check(t, d.Close()) })
	return d
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func TestPowerLossKeepsOnlyWhatWasSynced(t *testing.T) {
	d := mounted(t)
	kept, unnamed := filepath.Join(d.Path, "kept"), filepath.Join(d.Path, "unnamed")
	harness.Check(t, errors.Join(
		os.WriteFile(kept, []byte("synced"), 0o600), syncPath(kept), syncPath(d.Path),
		os.WriteFile(kept, []byte("written over, and not synced"), 0o600),
		os.WriteFile(unnamed, []byte("synced, but not its directory"), 0o600), syncPath(unnamed),
		d.LosePower(nil),
	))
	if text, err := os.ReadFile(kept); string(text) != "synced" {
		t.Errorf("the synced file has %q, %v", text, err)
	}
	if _, err := os.Stat(unnamed); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a name that was not synced gives %v", err)
	}
}

func TestConditionsReachTheCaller(t *testing.T) {
	d := mounted(t)
	path := filepath.Join(d.Path, "file")
	for condition, want := range map[Condition]error{Healthy: nil, Slow: nil, Full: syscall.ENOSPC, Failing: syscall.EIO, FailingSyncs: syscall.EIO} {
		d.Set(condition)
		err := os.WriteFile(path, []byte("text"), 0o600)
		if err == nil {
			err = syncPath(path)
		}
		if !errors.Is(err, want) {
			t.Errorf("condition %d gives %v, want %v", condition, err, want)
		}
	}
}
