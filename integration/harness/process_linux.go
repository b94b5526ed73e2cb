package harness

import "syscall"

// childAttributes has the kernel kill the child if its parent dies first, as
// it does on a panic or a test time-out.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
