//go:build unix

package admission

import (
	"math"
	"syscall"
)

// OpenFileLimit returns how many descriptors the process may hold. Go has raised the soft limit to the hard one by now.
func OpenFileLimit() (int, error) {
	var limit syscall.Rlimit
	err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int(min(limit.Cur, math.MaxInt32/4)), err
}
