//go:build linux

package main

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"

	"throttled/integration/harness"
)

// A resource is something that a node could leak.
type resource int

const (
	// residentBytes leaves out mapped files: the log's pages are counted as disk.
	residentBytes resource = iota
	tableBytes
	goroutines
	descriptors
	diskBytes
	resources
)

const mebibyte = 1 << 20

type usage [resources]int64

func measure(s *harness.Server) (u usage, err error) {
	process, err := procfs.NewProc(s.Pid())
	if err != nil {
		return u, err
	}
	status, statusErr := process.NewStatus()
	open, openErr := process.FileDescriptorsLen()
	info, infoErr := s.Info()
	table, tableErr := strconv.ParseInt(info["used_memory"], 10, 64)
	running, runningErr := strconv.ParseInt(info["goroutines"], 10, 64)
	u = usage{residentBytes: int64(status.RssAnon), tableBytes: table, goroutines: running, descriptors: int64(open), diskBytes: allocated(s.DataDir)}
	return u, errors.Join(statusErr, openErr, infoErr, tableErr, runningErr)
}

// allocated is what du reports. A snapshot that goes meanwhile is not counted.
func allocated(directory string) (bytes int64) {
	_ = filepath.Walk(directory, func(_ string, file fs.FileInfo, err error) error {
		if err == nil {
			bytes += 512 * file.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	})
	return bytes
}

func (u *usage) raise(to usage) {
	for i := range u {
		u[i] = max(u[i], to[i])
	}
}
