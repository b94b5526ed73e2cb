//go:build linux

package main

import (
	"errors"
	"slices"
	"syscall"
	"testing"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

func TestMajoritiesAreFoundAmongTheLinks(t *testing.T) {
	for _, c := range []struct {
		name  string
		size  int
		links [][2]int
		want  []int
	}{
		{"every node alone", 3, nil, nil},
		{"one node alone", 3, [][2]int{{0, 2}}, []int{0, 2}},
		{"a bridge", 3, [][2]int{{0, 1}, {1, 2}}, []int{0, 1, 2}},
		{"a ring has no three that all reach each other", 5, [][2]int{{0, 1}, {1, 2}, {2, 3}, {3, 4}, {0, 4}}, nil},
		{"three of five, and one that reaches one of them", 5, [][2]int{{1, 2}, {2, 4}, {1, 4}, {0, 1}}, []int{1, 2, 4}},
	} {
		got := inMajority(c.size, func(a, b int) bool { return a == b || slices.Contains(c.links, [2]int{min(a, b), max(a, b)}) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestProgressIsOwedOnlyByAConnectedMajority(t *testing.T) {
	const bound = 200 * time.Millisecond
	r, err := rig.Start(rig.Options{Size: 3})
	t.Cleanup(r.Close)
	harness.Check(t, err)
	r.Signal(syscall.SIGSTOP, r.Machines[1:]...)
	p := startProgress(r)
	defer p.stop()
	p.enforce(bound)
	time.Sleep(2 * bound)
	harness.Check(t, p.await())

	// The rig now takes the nodes for sound, and they are stopped again behind its back.
	r.SetAllLinks(cut)
	r.Signal(syscall.SIGCONT, r.Machines[1:]...)
	harness.Check(t, rig.Each(r.Machines[1:], func(m *rig.Machine) error { return m.Signal(syscall.SIGSTOP) }))
	r.Network.Heal()
	harness.Eventually(t, func() error {
		if !errors.Is(p.await(), errNoProgress) {
			return errors.New("a majority that grants nothing goes unnoticed")
		}
		return nil
	})
}
