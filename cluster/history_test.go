package cluster

import (
	"testing"
	"time"

	"throttled/cluster/internal/timeout"
)

func TestMemberKeepsUpByTimeAndNotByEntries(t *testing.T) {
	var h commitHistory
	if h.reached(1, 0) {
		t.Error("a member keeps up with a leader that was never seen")
	}
	for tenth := range 31 { // 10,000 entries a second
		h.record(time.Duration(tenth)*timeout.PollInterval, time.Second, uint64(tenth)*1000)
	}
	if since := 2 * time.Second; !h.reached(20_000, since) || h.reached(19_999, since) || len(h.samples) != 11 {
		t.Errorf("the history is %v", h.samples)
	}
}
