//go:build linux

package main

import (
	"errors"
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
	// stallsRelease1 says that release 1 is known not to serve under the fault, so clusters that have it are spared.
	stallsRelease1
	// lengthy says that the fault takes several seconds, which is too long for the tests.
	lengthy
	// suitsOneNode says that the fault can also strike a cluster of one node.
	suitsOneNode
)

func (f fault) is(t trait) bool { return f.traits&t != 0 }

// catalogue returns the faults whose names match, of those that this machine can make.
func catalogue(only *regexp.Regexp) []fault {
	all := slices.Concat(processFaults, networkFaults, clockFaults, memberFaults, diskFaults, slowFaults, writeFaults, pointFaults())
	return slices.DeleteFunc(all, func(f fault) bool {
		return only != nil && !only.MatchString(f.name) || f.is(needsDisk) && rig.Mountable() != nil
	})
}

// without leaves out the faults that have a trait.
func without(t trait, faults []fault) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.is(t) })
}

// with keeps only the faults that have a trait.
func with(t trait, faults []fault) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.is(t) })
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

func (s *scene) lone() bool { return len(s.Machines) == 1 }

func (s *scene) follower() *rig.Machine { return model.Pick(s.random, s.Others(s.leading)) }

// victim is the leader more often than not, since it has the most to lose.
func (s *scene) victim() *rig.Machine {
	if s.lone() {
		return s.leading
	}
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
	if len(s.Machines) >= 5 && s.chance() {
		second := model.Pick(s.random, s.Others(few...))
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
	s.perhapsAwaitProgress()
}

// perhapsAwaitProgress makes half of all faults last until the cluster has shown
// that it serves in spite of them. The others may end in the middle of an election.
func (s *scene) perhapsAwaitProgress() {
	if s.chance() {
		_ = s.progress.await() // The round reports a failure once the fault is mended.
	}
}

// serveWithout kills some nodes, and starts them again once the rest have granted calls.
func (s *scene) serveWithout(machines ...*rig.Machine) error {
	s.note("killing %v", machines)
	s.Kill(machines...)
	return errors.Join(s.progress.await(), s.Launch(machines...))
}

// dependOn wants a follower to catch up promptly. It then does without so many
// other followers that no entry commits unless this one has it.
func (s *scene) dependOn(m *rig.Machine) error {
	if err := awaitCatchUp([]*rig.Machine{s.leading, m}, s.bound/2); err != nil {
		return err
	}
	return s.serveWithout(s.Others(m, s.leading)[:len(s.Machines)/2]...)
}

// outlast waits until the others have replaced a leader, and have taken calls for a while.
func (s *scene) outlast(deposed *rig.Machine) error {
	_, err := s.Leader(deposed)
	time.Sleep(2 * calm)
	s.perhapsAwaitProgress()
	s.load.question(deposed, s.random)
	return err
}
