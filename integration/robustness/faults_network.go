//go:build linux

package main

import (
	"time"

	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

var cut = network.Condition{Cut: true}

var networkFaults = []fault{
	partition("isolate the leader", func(s *scene) { s.Part(cut, s.leading) }),
	partition("isolate a minority", func(s *scene) { s.Part(cut, s.minority()...) }),
	partition("isolate every node", func(s *scene) { s.SetAllLinks(cut) }),
	partition("one-way partition", func(s *scene) {
		few := s.minority()
		if s.chance() {
			s.SetLinks(few, s.Others(few...), cut)
		} else {
			s.SetLinks(s.Others(few...), few, cut)
		}
	}),
	partition("one-way firewall", func(s *scene) {
		few := s.minority()
		s.SetLinks(few, s.Others(few...), network.Condition{NoCalls: true})
	}),
	partition("partial partition", func(s *scene) {
		// One node still reaches both sides.
		bridge, side := s.follower(), []*rig.Machine{s.leading}
		s.SetLinks(side, s.Others(bridge, s.leading), cut)
		s.SetLinks(s.Others(bridge, s.leading), side, cut)
	}),
	partition("random links cut", func(s *scene) {
		for _, from := range s.Machines {
			for _, to := range s.Machines {
				s.Network.Set(from.Index, to.Index, network.Condition{Cut: s.random.IntN(3) == 0})
			}
		}
	}),
	partition("delay", func(s *scene) {
		s.Part(network.Condition{Latency: 5*time.Millisecond + upTo(s.random, 120*time.Millisecond)}, s.minority()...)
	}),
	{"reset connections", ofNetwork, func(s *scene) error {
		for range 5 {
			s.Network.Reset()
			time.Sleep(upTo(s.random, calm/2))
		}
		return nil
	}},
}

// partition ends in one of two ways: what was held back arrives late, or never.
func partition(name string, begin func(*scene)) fault {
	return fault{name, ofNetwork, func(s *scene) error {
		begin(s)
		s.linger()
		if s.chance() {
			s.Network.Reset()
		}
		s.Network.Heal()
		return nil
	}}
}
