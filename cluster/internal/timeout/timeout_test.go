package timeout

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
)

func TestTimeoutsFollowDisksAndDistance(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		Configured                time.Duration
		measured                  Measurements
		heartbeat, election, call time.Duration
	}{
		"quick hosts":        {0, Measurements{2 * ms, 2 * ms, 15 * ms}, 350 * ms, 350 * ms, 2000 * ms},
		"a far leader":       {0, Measurements{150 * ms, 150 * ms, ms}, 500 * ms, 850 * ms, 4000 * ms},
		"another far member": {0, Measurements{150 * ms, ms, ms}, 350 * ms, 850 * ms, 4000 * ms},
		"syncs of 150 ms":    {0, Measurements{ms, ms, 300 * ms}, 350 * ms, 1750 * ms, 7600 * ms},
		"a disk that hangs":  {0, Measurements{ms, ms, time.Minute}, 350 * ms, 4350 * ms, 18000 * ms},
		"the flag":           {650 * ms, Measurements{150 * ms, 150 * ms, ms}, 1000 * ms, 1000 * ms, 6600 * ms},
	} {
		got := &Policy{Configured: c.Configured}
		got.Adapt(c.measured)
		if got.Heartbeat() != c.heartbeat || got.Election() != c.election || got.Call() != c.call {
			t.Errorf("%s: heartbeat %v, election %v, call %v", name, got.Heartbeat(), got.Election(), got.Call())
		}
		if got.Adapt(c.measured) {
			t.Errorf("%s: the same measurements changed the time-outs", name)
		}
		config := raft.DefaultConfig()
		config.LocalID, config.LeaderLeaseTimeout = "node", got.LeaderLease()
		config.HeartbeatTimeout, config.ElectionTimeout = got.ForRaft()
		if err := raft.ValidateConfig(config); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
