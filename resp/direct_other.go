//go:build !linux

package resp

import "syscall"

// directIO is a shortcut on Linux. Elsewhere every reply goes through the backlog.
type directIO struct{}

func (*directIO) open(syscall.Conn)                       {}
func (*directIO) tryWrite([]byte) int                     { return 0 }
func (*directIO) readWhile(func() []byte, func(int) bool) {}
func (*directIO) awaitHangUp() bool                       { return false }
func (*directIO) hasHungUp() bool                         { return false }
