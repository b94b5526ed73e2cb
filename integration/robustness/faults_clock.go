//go:build linux

package main

import (
	"errors"
	"fmt"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
	"throttled/internal/fault/script"
)

// Only one node's wall clock is ever fast, and always the same one's. What a majority's clocks have reached is the time.
var clockFaults = []fault{
	{"clock jumps forward", 0, func(s *scene) error {
		return s.skew(model.Pick(s.random, []time.Duration{3 * time.Second, time.Hour, 87600 * time.Hour}), s.Machines[0])
	}},
	{"clock jumps back", 0, func(s *scene) error { return s.skew(-s.someTime(), s.victim()) }},
	{"all clocks jump back", 0, func(s *scene) error { return s.skew(-s.someTime(), s.Machines...) }},
	{"monotonic clock drifts", 0, driftAndLead},
}

// driftAndLead has a node follow and then lead with a monotonic clock that runs
// fast or slow. It is then cut off, and asked for reads while it may think that its lease still runs.
func driftAndLead(s *scene) error {
	m, drift, began := s.follower(), model.Pick(s.random, []float64{model.MaxDrift, -model.MaxDrift}), s.load.now()
	s.note("that of %v, by %+.0f%%", m, 100*drift)
	defer func() { s.load.upsets.Drifted(began, s.load.now()+script.RereadInterval) }()
	if err := m.Instruct(func(s *script.Script) { s.Drift = drift }); err != nil {
		return err
	}
	s.linger()
	err := m.Lead()
	time.Sleep(calm)
	s.Part(cut, m)
	defer s.Network.Heal()
	return errors.Join(err, s.outlast(m), m.Instruct(func(s *script.Script) { s.Drift = 0 }))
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
