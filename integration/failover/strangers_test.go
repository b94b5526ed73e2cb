//go:build linux

package failover

import (
	"fmt"
	"net"
	"os"
	"testing"

	"throttled/integration/harness"
)

func TestSilentCallersOnThePeerPortUseUpNoDescriptors(t *testing.T) {
	t.Parallel()
	c := start(t, layOut(t, 3, harness.Config{Wrap: []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}}))
	for _, s := range c.Nodes {
		for range 300 {
			conn, err := net.Dial("tcp", s.PeerAddr)
			harness.Check(t, err)
			t.Cleanup(func() { _ = conn.Close() })
		}
	}
	for _, s := range c.Nodes {
		expect(t, s, "CL.TAKE k fixed-window 10 365d", "0 ...")
		if open := openDescriptors(t, s); open > 128 {
			t.Errorf("%s has %d descriptors open", s.Addr, open)
		}
	}
	killed := killLeader(t, c)
	expect(t, c.Others(killed)[0], "CL.TAKE k fixed-window 10 365d", "0 10 6 ...")
}

func openDescriptors(t *testing.T, s *harness.Server) int {
	t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", s.Pid()))
	harness.Check(t, err)
	return len(open)
}
