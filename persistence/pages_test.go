package persistence

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-hclog"
)

func TestCycleOfPagesIsRefused(t *testing.T) {
	for _, marked := range []bool{true, false} {
		d, path := directoryWithLog(t, 500)
		check(t, d.Close())
		content, err := os.ReadFile(filepath.Join(path, boltFile))
		check(t, err)
		pageSize, cycles := os.Getpagesize(), 0
		for id := 2; id < len(content)/pageSize; id++ {
			if page := content[id*pageSize:]; binary.NativeEndian.Uint16(page[pageTypeOffset:]) == branchPage {
				binary.NativeEndian.PutUint64(page[pageHeaderSize+childOffset:], uint64(id))
				cycles++
			}
		}
		if cycles == 0 {
			t.Fatal("the file has no branch page")
		}
		check(t, os.WriteFile(filepath.Join(path, boltFile), content, 0o600))
		if !marked {
			check(t, os.Remove(filepath.Join(path, formatFile)))
		}
		_, err = Open(path, hclog.NewNullLogger())
		wantError(t, err, "reached twice")
	}
}

// The walk must end without a panic, whatever the pages hold.
func FuzzVerifyPages(f *testing.F) {
	const pageSize = 64
	pages := make([]byte, 3*pageSize)
	binary.NativeEndian.PutUint16(pages[pageTypeOffset:], branchPage)
	binary.NativeEndian.PutUint16(pages[pageCountOffset:], 1)
	binary.NativeEndian.PutUint64(pages[pageHeaderSize+childOffset:], 1)
	binary.NativeEndian.PutUint16(pages[pageSize+pageTypeOffset:], leafPage)
	binary.NativeEndian.PutUint16(pages[pageSize+pageCountOffset:], 1)
	binary.NativeEndian.PutUint32(pages[pageSize+pageHeaderSize:], bucketFlag)
	f.Add(pages)
	f.Fuzz(func(t *testing.T, pages []byte) {
		if err := verifyPages(bytes.NewReader(pages), root{pageSize: pageSize}); err == nil && len(pages) < pageHeaderSize {
			t.Error("a file without a whole page was accepted")
		}
	})
}
