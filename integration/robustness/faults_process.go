//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
	"throttled/internal/fault/script"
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
	return s.Launch(machines...)
}

var memberFaults = []fault{
	{"transfer leadership", combines, func(s *scene) error { return s.follower().Lead() }},
	{"wipe a node", combines, func(s *scene) error {
		m := s.victim()
		if err := m.Wipe(); err != nil {
			return err
		}
		return m.Launch()
	}},
	{"remove a member and add another", combines, func(s *scene) error {
		m := s.victim()
		if err := remove(m, model.Pick(s.random, s.Others(m))); err != nil {
			return err
		}
		time.Sleep(upTo(s.random, 2*calm)) // it runs on, and must do no harm
		if err := m.Wipe(); err != nil {
			return err
		}
		return m.Launch()
	}},
}

func remove(m, through *rig.Machine) error {
	info, err := m.Info()
	if err != nil {
		return err
	}
	return harness.Poll(harness.Patience, func() error {
		reply, err := through.Do("CL.NODE", "REMOVE", info["raft_node_id"])
		if strings.Contains(reply.Text, "there is no member") { // an earlier try did it
			return nil
		}
		return errors.Join(err, reply.Err())
	})
}

// Only one node's clock is ever fast, and always the same one's. What a majority's clocks have reached is the time.
var clockFaults = []fault{
	{"clock jumps forward", 0, func(s *scene) error {
		return s.skew(model.Pick(s.random, []time.Duration{3 * time.Second, time.Hour, 87600 * time.Hour}), s.Machines[0])
	}},
	{"clock jumps back", 0, func(s *scene) error { return s.skew(-s.someTime(), s.victim()) }},
	{"all clocks jump back", 0, func(s *scene) error { return s.skew(-s.someTime(), s.Machines...) }},
}

func (s *scene) someTime() time.Duration {
	return model.Pick(s.random, []time.Duration{3 * time.Second, time.Hour, 8760 * time.Hour})
}

// skew makes clocks wrong, and one of those nodes the leader.
func (s *scene) skew(by time.Duration, machines ...*rig.Machine) error {
	set := func(by time.Duration) error {
		return rig.Each(machines, func(m *rig.Machine) error { return m.Instruct(func(s *script.Script) { s.Skew = by }) })
	}
	s.note("by %v", by)
	m := model.Pick(s.random, machines)
	if err := set(by); err != nil {
		return err
	}
	err := harness.Poll(harness.Patience, func() error {
		if offset := time.Duration(m.Number("clock_offset_ms")) * time.Millisecond; (offset - by).Abs() > time.Second {
			return fmt.Errorf("%v is %v off, and says that it is %v", m, by, offset)
		}
		return nil
	})
	err = errors.Join(err, m.Lead())
	time.Sleep(2 * calm)
	return errors.Join(err, set(0))
}
