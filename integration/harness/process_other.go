//go:build !linux

package harness

import "syscall"

// Only Linux can tie a child to its parent's life. Elsewhere a test's cleanup
// kills its children, and a test binary that is itself killed leaves them.
func childAttributes() *syscall.SysProcAttr { return nil }
