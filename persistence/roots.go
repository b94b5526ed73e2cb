package persistence

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
)

// bolt's file begins with two pages that take turns to hold the root: after a
// page header, some fields and their FNV-1a checksum.
const (
	rootOffset     = 16
	rootSize       = 56
	pageSizeOffset = 8
)

// verifyRoots refuses a file in which either root is damaged. bolt would take
// that for a torn write and quietly use the other, forgetting the last entry.
// But a root lies within one sector, which a disk writes whole or not at all.
func verifyRoots(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var root [rootSize + 8]byte
	for range 2 {
		page := int64(binary.NativeEndian.Uint32(root[pageSizeOffset:])) // 0, then what the first root says
		if _, err := file.ReadAt(root[:], page+rootOffset); err != nil {
			return err
		}
		sum := fnv.New64a()
		if sum.Write(root[:rootSize]); sum.Sum64() != binary.NativeEndian.Uint64(root[rootSize:]) {
			return fmt.Errorf("a root page of %s does not match its checksum", boltFile)
		}
	}
	return nil
}
