//go:build linux

package main

import (
	"errors"
	"time"

	"throttled/integration/robustness/disk"
	"throttled/integration/robustness/model"
	"throttled/integration/robustness/network"
)

// These are the worst with which a cluster must serve without a flag.
const (
	longestRoundTrip = 150 * time.Millisecond
	longestSync      = 150 * time.Millisecond
)

// slowFaults break nothing by themselves. Each then takes away whatever lets the cluster do without its slow part.
var slowFaults = []fault{
	{"distant follower", stallsRelease1 | lengthy, distantFollower},
	{"distant cluster", stallsRelease1 | lengthy, func(s *scene) error {
		s.SetAllLinks(network.Distant(nearWorst(s, longestRoundTrip)))
		defer s.Network.Heal()
		if err := s.progress.await(); err != nil {
			return err
		}
		if s.chance() {
			return errors.Join(s.follower().Lead(), s.progress.await())
		}
		return s.serveWithout(s.leading)
	}},
	{"narrow link", stallsRelease1, func(s *scene) error {
		m, megabits := s.follower(), 20+s.random.IntN(80)
		s.note("%v has %d Mbit/s", m, megabits)
		s.Part(network.Condition{BytesPerSecond: megabits * network.Megabit}, m)
		defer s.Network.Heal()
		s.linger()
		return s.dependOn(m)
	}},
	{"slow syncs on all", needsDisk | stallsRelease1 | lengthy, func(s *scene) error {
		setSyncTime(s, nearWorst(s, longestSync))
		defer setSyncTime(s, disk.HealthySync)
		if err := s.progress.await(); err != nil {
			return err
		}
		return s.serveWithout(s.leading)
	}},
}

// nearWorst is the worst itself half of the time, and otherwise at least a third of it.
func nearWorst(s *scene, worst time.Duration) time.Duration {
	d := model.Pick(s.random, []time.Duration{worst, worst - upTo(s.random, worst*2/3)})
	s.note("it takes %v", d)
	return d
}

func setSyncTime(s *scene, syncTime time.Duration) {
	for _, m := range s.Machines {
		if m.Disk != nil {
			m.Disk.SetSyncTime(syncTime)
		}
	}
}

// distantFollower lets a follower miss many small entries. It must then make them up from far away, while more come.
func distantFollower(s *scene) error {
	const missed, longestAbsence = 1000, 3 * time.Second
	far := s.follower()
	s.note("%v is far away", far)
	s.Part(cut, far)
	defer s.Network.Heal()
	s.load.ease()
	setSyncTime(s, 0)
	target := s.leading.Number("raft_applied_index") + missed
	for began := time.Now(); time.Since(began) < longestAbsence && s.leading.Number("raft_applied_index") < target; {
		if s.leading.AppendEntries(missed/10) != nil { // On a busy machine there may be an election.
			time.Sleep(calm)
		}
	}
	setSyncTime(s, disk.HealthySync)
	s.Part(network.Distant(longestRoundTrip), far)
	return s.dependOn(far)
}
