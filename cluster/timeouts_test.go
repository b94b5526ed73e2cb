package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestTimeoutsFollowDisksAndDistance(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		configured                time.Duration
		measured                  measurements
		heartbeat, election, call time.Duration
	}{
		"quick hosts":        {0, measurements{2 * ms, 2 * ms, 15 * ms}, 350 * ms, 350 * ms, 2000 * ms},
		"a far leader":       {0, measurements{150 * ms, 150 * ms, ms}, 500 * ms, 850 * ms, 4000 * ms},
		"another far member": {0, measurements{150 * ms, ms, ms}, 350 * ms, 850 * ms, 4000 * ms},
		"syncs of 150 ms":    {0, measurements{ms, ms, 300 * ms}, 350 * ms, 1750 * ms, 7600 * ms},
		"a disk that hangs":  {0, measurements{ms, ms, time.Minute}, 350 * ms, 4350 * ms, 18000 * ms},
		"the flag":           {650 * ms, measurements{150 * ms, 150 * ms, ms}, 1000 * ms, 1000 * ms, 6600 * ms},
	} {
		got := &timeouts{configured: c.configured}
		got.adapt(c.measured)
		if got.heartbeat() != c.heartbeat || got.election() != c.election || got.call() != c.call {
			t.Errorf("%s: heartbeat %v, election %v, call %v", name, got.heartbeat(), got.election(), got.call())
		}
		if got.adapt(c.measured) {
			t.Errorf("%s: the same measurements changed the time-outs", name)
		}
		config := raft.DefaultConfig()
		config.LocalID, config.LeaderLeaseTimeout = "node", got.leaderLease()
		config.HeartbeatTimeout, config.ElectionTimeout = got.forRaft()
		if err := raft.ValidateConfig(config); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLinkWaitsForProgressButNotForEver(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		timeout := new(timeouts).link()
		small, large := &link{waiting: []*forwarded{{size: 100}}}, &link{waiting: []*forwarded{{size: 10 << 20}}}
		time.Sleep(3 * time.Second)
		if !small.overdue(0, timeout, true) || small.overdue(uptime(), timeout, true) {
			t.Error("after 3 s a small batch should wait on only if the leader makes progress")
		}
		if large.overdue(0, timeout, true) || !large.overdue(0, timeout, false) {
			t.Error("after 3 s a large batch should wait on only if the leader still leads")
		}
		time.Sleep(longestQueueing)
		if !small.overdue(uptime(), timeout, true) {
			t.Error("a leader that is always busy holds a batch for ever")
		}
	})
}
