package persistence

import (
	"errors"
	"syscall"
	"testing"

	"github.com/hashicorp/raft"
)

func TestFileThatCannotGrowIsAFullDisk(t *testing.T) {
	d, _ := directoryWithLog(t, 1)
	info, err := d.Store.file.Stat()
	check(t, err)
	large := &raft.Log{Index: 2, Term: 1, Data: make([]byte, info.Size())}

	var usual syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: uint64(info.Size()), Max: usual.Max}))
	err = d.Store.StoreLog(large)
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	wantError(t, err, syscall.EFBIG.Error())
	check(t, d.Store.StoreLog(large))
}

func TestErrorThatOnlyReadsLikeAFullDiskIsFinal(t *testing.T) {
	d, _ := directoryWithLog(t, 1)
	err := d.Store.write(func() error { return errors.New("cannot write /mnt/no space left on device/raft.db") })
	wantError(t, err, "cannot write")
	wantError(t, d.Store.StoreLog(&raft.Log{Index: 2, Term: 1}), "the disk failed")
}
