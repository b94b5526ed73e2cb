package persistence

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// bolt's file begins with two pages that take turns to hold the root. bolt calls them meta
// pages. Each has a page header, some fields, and the FNV-1a checksum of those fields.
const (
	rootOffset = pageHeaderSize
	rootSize   = 56

	pageSizeOffset    = 8
	topPageOffset     = 16
	transactionOffset = 48
)

// root is what a root page says of the tree.
type root struct {
	pageSize             int64
	topPage, transaction uint64
}

// verifyTree checks the structure of bolt's file, which bolt itself trusts.
// The caller holds bolt's lock, so that the file does not change.
func verifyTree(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	latest, err := latestRoot(file)
	if err != nil {
		return err
	}
	return verifyPages(file, latest)
}

// latestRoot refuses a file in which either root is damaged. bolt would take
// that for a torn write and quietly use the other, forgetting the last entry.
// But a root lies within one sector, which a disk writes whole or not at all.
func latestRoot(file io.ReaderAt) (latest root, err error) {
	var fields [rootSize + 8]byte
	for range 2 {
		if _, err := file.ReadAt(fields[:], latest.pageSize+rootOffset); err != nil {
			// The first root gives the page size.
			return root{}, err
		}
		sum := fnv.New64a()
		sum.Write(fields[:rootSize])
		if sum.Sum64() != binary.NativeEndian.Uint64(fields[rootSize:]) {
			return root{}, fmt.Errorf("a root page of %s does not match its checksum", boltFile)
		}
		read := root{
			pageSize:    int64(binary.NativeEndian.Uint32(fields[pageSizeOffset:])),
			topPage:     binary.NativeEndian.Uint64(fields[topPageOffset:]),
			transaction: binary.NativeEndian.Uint64(fields[transactionOffset:]),
		}
		if read.transaction >= latest.transaction {
			latest = read
		}
	}
	return latest, nil
}
