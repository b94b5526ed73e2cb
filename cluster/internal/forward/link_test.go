package forward

import (
	"testing"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
	"throttled/cluster/internal/timeout"
)

func TestLinkWaitsForProgressButNotForEver(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		allowed := new(timeout.Policy).Link()
		small, large := &link{waiting: []*request{{size: 100}}}, &link{waiting: []*request{{size: 10 << 20}}}
		time.Sleep(3 * time.Second)
		if !small.overdue(0, allowed, true) || small.overdue(clock.Uptime(), allowed, true) {
			t.Error("after 3 s a small batch should wait on only if the leader makes progress")
		}
		if large.overdue(0, allowed, true) || !large.overdue(0, allowed, false) {
			t.Error("after 3 s a large batch should wait on only if the leader still leads")
		}
		time.Sleep(timeout.MaxQueueing)
		if !small.overdue(clock.Uptime(), allowed, true) {
			t.Error("a leader that is always busy holds a batch for ever")
		}
	})
}
