//go:build linux

package operations

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"throttled/integration/harness"
)

var fewDescriptors = []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}

// fillWithIdleClients connects 300 clients, and checks that each is either served or told why not.
func fillWithIdleClients(t *testing.T, s *harness.Server, first *harness.Client) {
	t.Helper()
	most := first.InfoInt("maxclients")
	served := int64(0)
	for range 300 {
		if reply := s.Client(t).Call("PING"); reply.Matches("PONG") {
			served++
		} else if !reply.Matches("ERR max number of clients ...") {
			t.Fatalf("a client gets %v", reply)
		}
	}
	if served == 0 || served >= most || most > 200 {
		t.Errorf("%d more clients are served, and maxclients is %d", served, most)
	}
	for range 100 {
		idle, err := net.Dial("tcp", s.HTTPAddr)
		harness.Check(t, err)
		t.Cleanup(func() { idle.Close() })
	}
	get(t, s, "/healthz", http.StatusOK)
	scrape(t, s).want(t, series{"throttled_clients_max": float64(most)})
}

func wantDescriptorsLeft(t *testing.T, s *harness.Server) {
	t.Helper()
	if log := s.Log(); strings.Contains(log, "too many open files") || !strings.Contains(log, "allows fewer clients than --max-clients") {
		t.Errorf("the log of %s:\n%.4000s", s.Addr, log)
	}
}

func TestIdleClientsLeaveDescriptorsForAnElection(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, 3, harness.Config{HTTP: true, Wrap: fewDescriptors})
	leader, err := cluster.Leader()
	harness.Check(t, err)
	early := map[*harness.Server]*harness.Client{}
	for _, s := range cluster.Others(leader) {
		early[s] = s.Client(t)
		fillWithIdleClients(t, s, early[s])
	}
	leader.Kill()
	for s, c := range early {
		harness.Eventually(t, func() error { return c.Call("CL.THROTTLE", "k", "1000", "1", "60").Err() })
		c.Expect("BGSAVE", "Background saving started")
		waitForStatus(t, s, "/readyz", http.StatusOK)
		wantDescriptorsLeft(t, s)
	}
}

func TestTLSClientsPastTheDescriptorsAreTold(t *testing.T) {
	t.Parallel()
	files := newSecured(t)
	s := harness.Start(t, harness.Config{InMemory: true, HTTP: true, TLS: files.client(nil), Args: files.flags(), Wrap: fewDescriptors})
	fillWithIdleClients(t, s, s.Client(t))
	wantDescriptorsLeft(t, s)
}
