package persistence

import (
	"errors"
	"os"
	"slices"
	"syscall"
)

// boltGrowth is more than bolt adds to its file beyond what a transaction needs.
const boltGrowth = 32 << 20

func isFull(err error) bool {
	return slices.ContainsFunc(fullDiskErrors, func(full error) bool { return errors.Is(err, full) })
}

// causedByFullDisk reports whether a transaction of about size bytes failed for
// lack of room. When bolt cannot grow its file it keeps only the text of the
// system's error, so the growth is tried again here to get the error itself.
func causedByFullDisk(err error, file *os.File, size int64) bool {
	if _, typed := errors.AsType[syscall.Errno](err); typed {
		return isFull(err)
	}
	info, err := file.Stat()
	if err != nil {
		return false
	}
	return isFull(errors.Join(file.Truncate(info.Size()+size+boltGrowth), file.Sync(), file.Truncate(info.Size())))
}
