//go:build !windows

package persistence

import "syscall"

var fullDiskErrors = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}
