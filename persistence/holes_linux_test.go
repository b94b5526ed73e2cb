package persistence

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestFillingHolesChangesNoByte(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	want := make([]byte, 4*fillSize)
	if err := file.Truncate(int64(len(want))); err != nil {
		t.Fatal(err)
	}
	for _, at := range []int{0, 20_000, fillSize + 1, 3 * fillSize} {
		copy(want[at:], "data")
		if _, err := file.WriteAt([]byte("data"), int64(at)); err != nil {
			t.Fatal(err)
		}
	}
	var filled int64
	for range 10 {
		filled = fillHole(file, filled)
	}
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) || filled != int64(len(want)) {
		t.Fatalf("filled up to %d of %d; unchanged: %t; error: %v", filled, len(want), bytes.Equal(got, want), err)
	}
}

func TestHolesAreNotLookedForOnOtherFileSystems(t *testing.T) {
	file, err := os.Open("/proc/self/status")
	check(t, err)
	defer file.Close()
	if overwritesInPlace(file) {
		t.Error("procfs was taken for ext4 or XFS")
	}
}
