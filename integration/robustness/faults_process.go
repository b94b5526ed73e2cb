//go:build linux

package main

import (
	"syscall"
	"time"

	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
)

var processFaults = []fault{
	{"kill the leader", combines, func(s *scene) error { return killFor(s, s.leading) }},
	{"kill a minority", combines, func(s *scene) error { return killFor(s, s.minority()...) }},
	{"kill a majority", combines, func(s *scene) error { return killFor(s, s.Others(s.minority()...)...) }},
	{"kill all", suitsOneNode, func(s *scene) error { return killFor(s, s.Machines...) }},
	{"stop with SIGTERM", combines | suitsOneNode, func(s *scene) error {
		m := s.victim()
		return m.Restart()
	}},
	{"restart the leader at once", combines | suitsOneNode, func(s *scene) error { return restartAtOnce(s, s.leading) }},
	{"failovers in a row", suitsOneNode | stallsRelease1, failOverInARow},
	{"pause the leader", 0, func(s *scene) error {
		s.Signal(syscall.SIGSTOP, s.leading)
		defer s.Signal(syscall.SIGCONT, s.leading)
		return s.outlast(s.leading)
	}},
	{"pause a minority", combines | suitsOneNode, func(s *scene) error {
		few := s.minority()
		s.Signal(syscall.SIGSTOP, few...)
		s.linger()
		s.Signal(syscall.SIGCONT, few...)
		return nil
	}},
}

func killFor(s *scene, machines ...*rig.Machine) error {
	s.Kill(machines...)
	time.Sleep(upTo(s.random, 3*calm))
	s.perhapsAwaitProgress()
	return s.Launch(machines...)
}

func restartAtOnce(s *scene, m *rig.Machine) error {
	s.Kill(m)
	return s.revive(m)
}

// failOverInARow ends the terms of three leaders, each by a crash or a clean
// stop. It strikes a successor while that still waits to serve, or just after.
func failOverInARow(s *scene) error {
	for range 3 {
		leader, err := s.Leader()
		if err != nil {
			return err
		}
		s.perhapsAwaitProgress()
		time.Sleep(upTo(s.random, calm))
		if s.random.IntN(3) == 0 {
			s.note("stopping %v", leader)
			err = leader.Restart()
		} else {
			s.note("killing %v", leader)
			err = restartAtOnce(s, leader)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var memberFaults = []fault{
	{"transfer leadership", combines, func(s *scene) error { return s.follower().Lead() }},
	{"wipe a node", combines, func(s *scene) error {
		return s.replace(s.victim())
	}},
	{"remove a member and add another", combines, func(s *scene) error {
		m := s.victim()
		if err := m.Remove(model.Pick(s.random, s.Others(m))); err != nil {
			return err
		}
		time.Sleep(upTo(s.random, 2*calm)) // it runs on, and must do no harm
		return s.replace(m)
	}},
}
