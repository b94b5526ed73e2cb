package persistence

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// No entry's checksum covers a spacer, so only the order of the keys shows its damage.
func TestKeyOutOfOrderIsRefusedWithTheCause(t *testing.T) {
	d, path := directoryWithLog(t, 30)
	check(t, d.Store.StoreLogs([]*raft.Log{{Index: 31, Term: 1, Data: make([]byte, largeEntry)}, {Index: 32, Term: 1}}))
	check(t, d.Close())
	file := filepath.Join(path, boltFile)
	content, err := os.ReadFile(file)
	check(t, err)
	const spacer = 31*keysPerEntry + paddingRecords
	key := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	check(t, os.WriteFile(file, bytes.ReplaceAll(content, append(key(spacer), 0x86), append(key(spacer-2), 0x86)), 0o600))

	if _, err := Open(path, hclog.NewNullLogger()); !strings.Contains(fmt.Sprint(err), "damaged (raft.db has its keys out of order)") {
		t.Errorf("opening gives %v", err)
	}
}
