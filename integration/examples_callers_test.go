package integration

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"throttled/integration/harness"
)

// This file checks how the examples treat callers that give up, and callers that retry.

// outageWarning is what every example logs when it fails open or closed.
const outageWarning = "no decision from the rate limiter"

func (d deployment) sendRequest(t *testing.T) *net.TCPConn {
	conn, err := net.Dial("tcp", d.addr)
	harness.Check(t, err)
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
	harness.Check(t, err)
	return conn.(*net.TCPConn)
}

func (d deployment) wantNoOutage(t *testing.T) {
	t.Helper()
	d.want(http.StatusTooManyRequests)
	if log := d.process.Log(); strings.Contains(log, outageWarning) {
		t.Errorf("a caller was taken for an outage:\n%.1000s", log)
	}
}

func (e example) limitsCallersThatHalfClose(t *testing.T) {
	d := e.deploy(t, "open", "BLOCK")
	d.want(http.StatusTooManyRequests)
	d.link.faults <- stayMute // This holds up the decision until the example has seen the half-close.
	conn := d.sendRequest(t)
	defer conn.Close()
	harness.Check(t, conn.CloseWrite())
	reply, _ := io.ReadAll(conn) // A server may also just hang up.
	if strings.Contains(string(reply), " 200 ") {
		t.Fatalf("a blocked caller got %q", reply)
	}
	d.wantNoOutage(t)
}

// Only the caller's own key is blocked, so a request that is charged to any other leaves that key behind.
func (e example) chargesNoOtherKeyAfterAReset(t *testing.T) {
	d := e.deploy(t, "open", "sliding-log 1000 1h")
	d.admin.Expect("CL.RULE SET api:127.0.0.1 BLOCK", "OK")
	for range 20 {
		d.want(http.StatusTooManyRequests)
		conn := d.sendRequest(t)
		harness.Check(t, conn.SetLinger(0))
		conn.Close()
	}
	d.wantNoOutage(t)
	d.admin.Expect("KEYS *", "(empty)")
}

func (e example) limitsCallersWithShortDeadlines(t *testing.T) {
	d := e.deploy(t, "open", "BLOCK")
	for i := range 50 {
		timeout := strconv.Itoa(20*(i+1)) + "u" // microseconds
		if response, err := postGRPC(t, d.addr, "Check", nil, http.Header{"Grpc-Timeout": {timeout}}); err == nil {
			response.Body.Close()
		}
	}
	d.wantNoOutage(t)
}

func (e example) leavesRetryPoliciesWorking(t *testing.T) {
	d := e.deploy(t, "closed", "token-bucket 1 1h")

	// The service's own failure must stay one that a client may retry.
	const notFound = "5"
	unknownService := []byte("\x0a\x01x")
	response, err := postGRPC(t, d.addr, "Check", unknownService, nil)
	harness.Check(t, err)
	response.Body.Close()
	if response.Header.Get("Grpc-Status") != notFound {
		t.Errorf("headers came before the status: %v", response.Header)
	}

	trailer := d.want(http.StatusTooManyRequests)
	if ms, _ := strconv.Atoi(trailer.Get("Grpc-Retry-Pushback-Ms")); ms < 3_500_000 || ms > 3_600_000 {
		t.Errorf("want a pushback of an hour: %v", trailer)
	}
	d.admin.Expect("CL.RULE SET api:* BLOCK", "OK")
	if trailer := d.want(http.StatusTooManyRequests); trailer.Get("Grpc-Retry-Pushback-Ms") != "-1" {
		t.Errorf("a block with no end must stop retries: %v", trailer)
	}
}
