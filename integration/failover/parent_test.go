//go:build linux

package failover

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"throttled/integration/harness"
)

func TestFirstStartBelowAParentThatCannotBeRead(t *testing.T) {
	t.Parallel()
	parent, err := os.MkdirTemp("", "throttled-parent-") // t.TempDir would keep another user out
	harness.Check(t, err)
	t.Cleanup(func() { harness.Check(t, errors.Join(os.Chmod(parent, 0o700), os.RemoveAll(parent))) })
	binary, data := filepath.Join(parent, "throttled"), filepath.Join(parent, "data")
	// A child that another test forks while this process writes the file would make it busy.
	harness.Output(t, harness.Command(nil, "install", "-m", "755", harness.Binary(t), binary))
	harness.Check(t, os.Mkdir(data, 0o700))
	harness.Check(t, os.Chmod(parent, 0o311)) // to its owner, this is what 0711 is to others

	s := &harness.Server{Addr: harness.Addr(t)}
	cmd := harness.Command(nil, binary, "--listen", s.Addr, "--http", "off", "--data-dir", data)
	cmd.Dir = parent
	if os.Geteuid() == 0 { // root may read anything
		const nobody = 65534
		harness.Check(t, os.Chown(data, nobody, nobody))
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	s.Process = harness.Background(t, cmd)
	harness.Check(t, s.WaitReady())
	expect(t, s, "CL.TAKE k fixed-window 2 1h", "0 2 1 ...")
}
