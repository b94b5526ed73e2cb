package persistence

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A page of bolt's tree, in the machine's byte order:
//
//	header:          id u64, type u16, count u16, overflow u32; then count elements
//	branch element:  key's offset u32, key's size u32, child page u64
//	leaf element:    flags u32, key's offset u32, key's size u32, value's size u32
//	bucket's value:  top page u64, sequence u64; and if the top page is 0, a leaf
//
// An offset counts from its element, and a value follows its key.
const (
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16

	pageTypeOffset  = 8
	pageCountOffset = 10
	childOffset     = 8

	branchPage = 1
	leafPage   = 2
	bucketFlag = 1
)

// verifyPages checks that no page of the tree is reached twice. bolt would
// follow a cycle until its stack overflows, which no program can recover from.
func verifyPages(file io.ReaderAt, tree root) error {
	seen := map[uint64]bool{}
	for pending := []uint64{tree.topPage}; len(pending) > 0; {
		page := pending[0]
		if seen[page] {
			return fmt.Errorf("page %d of %s is reached twice", page, boltFile)
		}
		seen[page] = true
		children, err := childPages(file, int64(page)*tree.pageSize)
		if err != nil {
			return fmt.Errorf("page %d of %s: %w", page, boltFile, err)
		}
		pending = append(pending[1:], children...)
	}
	return nil
}

// childPages returns the pages that the page at an offset refers to.
func childPages(file io.ReaderAt, offset int64) (children []uint64, err error) {
	var header [pageHeaderSize]byte
	if _, err := file.ReadAt(header[:], offset); err != nil {
		return nil, err
	}
	pageType, count := binary.NativeEndian.Uint16(header[pageTypeOffset:]), int(binary.NativeEndian.Uint16(header[pageCountOffset:]))
	if pageType != leafPage && (pageType != branchPage || count == 0) {
		return nil, fmt.Errorf("it has type %d and %d elements", pageType, count)
	}
	elements := make([]byte, count*elementSize)
	if _, err := file.ReadAt(elements, offset+pageHeaderSize); err != nil {
		return nil, err
	}
	for at := 0; at < len(elements); at += elementSize {
		element := elements[at:]
		if pageType == branchPage {
			children = append(children, binary.NativeEndian.Uint64(element[childOffset:]))
		} else if binary.NativeEndian.Uint32(element)&bucketFlag != 0 {
			keyOffset, keySize := binary.NativeEndian.Uint32(element[4:]), binary.NativeEndian.Uint32(element[8:])
			top, err := bucketPages(file, offset+pageHeaderSize+int64(at)+int64(keyOffset)+int64(keySize))
			if err != nil {
				return nil, err
			}
			children = append(children, top...)
		}
	}
	return children, nil
}

// bucketPages returns the top page of the bucket at an offset, or nothing if the bucket holds its leaf itself.
func bucketPages(file io.ReaderAt, offset int64) ([]uint64, error) {
	var field [8]byte
	if _, err := file.ReadAt(field[:], offset); err != nil {
		return nil, err
	}
	if top := binary.NativeEndian.Uint64(field[:]); top != 0 {
		return []uint64{top}, nil
	}
	if _, err := file.ReadAt(field[:], offset+bucketHeaderSize+pageTypeOffset); err != nil {
		return nil, err
	}
	if pageType := binary.NativeEndian.Uint16(field[:]); pageType != leafPage {
		return nil, fmt.Errorf("a bucket in it has a page of type %d", pageType)
	}
	return nil, nil
}
