//go:build linux

package main

import (
	"syscall"
	"time"

	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
)

var processFaults = []fault{
	{"kill the leader", combines, func(s *scene) error { return s.killFor(s.leading) }},
	{"kill a minority", combines, func(s *scene) error { return s.killFor(s.minority()...) }},
	{"kill a majority", combines, func(s *scene) error { return s.killFor(s.Others(s.minority()...)...) }},
	{"kill all", 0, func(s *scene) error { return s.killFor(s.Machines...) }},
	{"stop with SIGTERM", combines, func(s *scene) error {
		m := s.victim()
		return m.Restart()
	}},
	{"pause the leader", 0, func(s *scene) error {
		s.Signal(syscall.SIGSTOP, s.leading)
		defer s.Signal(syscall.SIGCONT, s.leading)
		return s.outlast(s.leading)
	}},
	{"pause a minority", combines, func(s *scene) error {
		few := s.minority()
		s.Signal(syscall.SIGSTOP, few...)
		s.linger()
		s.Signal(syscall.SIGCONT, few...)
		return nil
	}},
}

func (s *scene) killFor(machines ...*rig.Machine) error {
	s.Kill(machines...)
	time.Sleep(upTo(s.random, 3*calm))
	s.perhapsAwaitProgress()
	return s.Launch(machines...)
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
