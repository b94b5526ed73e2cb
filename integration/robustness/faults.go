//go:build linux

package main

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
)

// A fault breaks something, lets it stay broken for a while, and mends it.
type fault struct {
	name    string
	traits  trait
	inflict func(*scene) error
}

type trait int

const (
	ofNetwork trait = 1 << iota
	// combines says that the fault can run beside one of the network.
	combines
	needsDisk
)

func (f fault) is(t trait) bool { return f.traits&t != 0 }

// catalogue returns the faults whose names match, of those that this machine can make.
func catalogue(only *regexp.Regexp) []fault {
	all := slices.Concat(processFaults, networkFaults, clockFaults, memberFaults, diskFaults, pointFaults())
	return slices.DeleteFunc(all, func(f fault) bool {
		return only != nil && !only.MatchString(f.name) || f.is(needsDisk) && rig.Mountable() != nil
	})
}

// deal draws count faults, and repeats none before all have come up.
func deal(faults []fault, count int, seed uint64) (dealt []fault) {
	for random := rand.New(rand.NewPCG(seed, 0)); len(dealt) < count; {
		for _, i := range random.Perm(len(faults)) {
			dealt = append(dealt, faults[i])
		}
	}
	return dealt[:count]
}

// scene is what one fault has to work with.
type scene struct {
	*trial
	// leading is the node that led when the fault began.
	leading *rig.Machine
	random  *rand.Rand
}

func (s *scene) chance() bool { return s.random.IntN(2) == 0 }

func (s *scene) follower() *rig.Machine { return model.Pick(s.random, s.Others(s.leading)) }

// victim is the leader more often than not, since it has the most to lose.
func (s *scene) victim() *rig.Machine {
	m := s.follower()
	if s.random.IntN(3) > 0 {
		m = s.leading
	}
	s.note("the victim is %v", m)
	return m
}

// minority is a victim, and in a cluster of five perhaps a second.
func (s *scene) minority() []*rig.Machine {
	few := []*rig.Machine{s.victim()}
	if second := model.Pick(s.random, s.Others(few...)); s.chance() && len(s.Machines) >= 5 {
		s.note("and %v", second)
		return append(few, second)
	}
	return few
}

// linger lasts from less than an election to, now and then, more than every time-out of a call.
func (s *scene) linger() {
	if s.random.IntN(8) == 0 {
		time.Sleep(2*time.Second + upTo(s.random, time.Second))
	} else {
		time.Sleep(100*time.Millisecond + upTo(s.random, 1300*time.Millisecond))
	}
}

// outlast waits until the others have replaced a leader, and have taken calls for a while.
func (s *scene) outlast(deposed *rig.Machine) error {
	_, err := s.Leader(deposed)
	time.Sleep(2 * calm)
	s.load.question(deposed, s.random)
	return err
}
