package persistence

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const fillSize = 256 << 10

// overwritesInPlace reports whether a file is on ext4 or XFS, where filling its
// holes pays. A file system that copies on write allocates blocks for every
// sync anyway, and ZFS also syncs the whole pool to answer where a hole is.
func overwritesInPlace(file *os.File) bool {
	var system unix.Statfs_t
	return unix.Fstatfs(int(file.Fd()), &system) == nil && (system.Type == unix.EXT4_SUPER_MAGIC || system.Type == unix.XFS_SUPER_MAGIC)
}

// fillHole writes over some of the first hole at or after an offset,
// which changes nothing that can be read, and returns where to go on from.
//
// A hole is a part of a sparse file that has no blocks yet, and bolt grows its file by making one.
// A sync that has to allocate blocks there takes twice as long as one that overwrites,
// so this allocates the blocks for many syncs at once.
func fillHole(file *os.File, from int64) (next int64) {
	start, err := file.Seek(from, unix.SEEK_HOLE)
	if err != nil {
		return from
	}
	end, err := file.Seek(start, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		// No data follows the hole.
		end, err = file.Seek(0, io.SeekEnd)
	}
	if err != nil {
		return from
	}
	// Writing back what is read, not zeros, does no harm even on a file system that is wrong about its holes.
	blocks := make([]byte, min(end-start, fillSize))
	read, _ := file.ReadAt(blocks, start)
	written, _ := file.WriteAt(blocks[:read], start) // If the error matters, bolt will meet it too.
	return start + int64(written)
}
