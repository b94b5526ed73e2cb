//go:build linux

package main

import (
	"time"

	"throttled/integration/robustness/network"
)

var cut = network.Condition{Cut: true}

var networkFaults = []fault{
	partition("isolate the leader", func(s *scene) { s.part(cut, s.leading) }),
	partition("isolate a minority", func(s *scene) { s.part(cut, s.minority()...) }),
	partition("isolate every node", func(s *scene) { s.sever(s.machines, s.machines, cut) }),
	partition("one-way partition", func(s *scene) {
		few := s.minority()
		if s.chance() {
			s.sever(few, s.others(few...), cut)
		} else {
			s.sever(s.others(few...), few, cut)
		}
	}),
	partition("one-way firewall", func(s *scene) {
		few := s.minority()
		s.sever(few, s.others(few...), network.Condition{NoCalls: true})
	}),
	partition("partial partition", func(s *scene) {
		// One node still reaches both sides.
		bridge, side := s.follower(), []*machine{s.leading}
		s.sever(side, s.others(bridge, s.leading), cut)
		s.sever(s.others(bridge, s.leading), side, cut)
	}),
	partition("random links cut", func(s *scene) {
		for _, from := range s.machines {
			for _, to := range s.machines {
				s.network.Set(from.index, to.index, network.Condition{Cut: s.random.IntN(3) == 0})
			}
		}
	}),
	partition("delay", func(s *scene) {
		s.part(network.Condition{Delay: 5*time.Millisecond + upTo(s.random, 120*time.Millisecond)}, s.minority()...)
	}),
	{"reset connections", ofNetwork, func(s *scene) error {
		for range 5 {
			s.network.Reset()
			time.Sleep(upTo(s.random, calm/2))
		}
		return nil
	}},
}

// partition ends in one of two ways: what was held back arrives late, or never.
func partition(name string, begin func(*scene)) fault {
	return fault{name, ofNetwork, func(s *scene) error {
		begin(s)
		if s.linger(); s.chance() {
			s.network.Reset()
		}
		s.network.Heal()
		return nil
	}}
}
