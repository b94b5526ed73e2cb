//go:build linux

package scenario

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

func init() {
	register("million-names", "a command of a million names takes memory in proportion, on the leader or through a follower", millionNames)
	register("rules-round-trip", "what CL.RULE LIST gives for 100,000 rules of 16 limits can be loaded back through a follower", rulesRoundTrip)
	register("abandoned-listings", "slow listings stop soon after their clients have left, and never starve CL.INSPECT", abandonedListings)
}

func millionNames(s *stage) {
	names := slices.Repeat([]string{"k"}, 1_000_000)
	exists := append([]string{"EXISTS"}, names...)
	for _, load := range []struct {
		name     string
		commands [][]string
	}{
		{"EXISTS", [][]string{exists}},
		{"DEL", [][]string{append([]string{"DEL"}, names...)}},
		{"MULTI", slices.Concat([][]string{{"MULTI"}}, slices.Repeat([][]string{exists[:101]}, 10_000), [][]string{{"EXEC"}})},
	} {
		r, leader := s.start(rig.Options{Size: 3})
		follower := r.Others(leader)[0]
		bystanders := s.watchAll(r.Machines...)
		replies, err := s.dial(follower).Pipeline(load.commands...)
		s.must(err)
		s.expect(replies[len(replies)-1].Err() == nil, "%s through a follower answers %.60s", load.name, replies[len(replies)-1])
		s.expectPeakMemory(leader, 250*mebibyte)
		s.expectPeakMemory(follower, 250*mebibyte)
		s.expectUndisturbed(bystanderWait, bystanders...)
		r.Close()
	}

	r, leader := s.start(rig.Options{Size: 3})
	bystanders := s.watchAll(r.Machines...)
	wire := harness.AppendCommand(nil, exists...)
	served, shed := s.repeat(8, 4*time.Second, func() error {
		conn, err := leader.Dial()
		if err != nil {
			return err
		}
		defer conn.Close()
		_, writeErr := conn.Write(wire)
		reply, err := conn.Receive()
		return errors.Join(writeErr, err, reply.Err())
	})
	s.expect(served > 0, "8 clients that repeat the EXISTS were served %d times and shed %d times", served, shed)
	s.expectPeakMemory(leader, 900*mebibyte)
	s.expectUndisturbed(bystanderWait, bystanders...)
}

func rulesRoundTrip(s *stage) {
	const rules = 100_000
	r, leader := s.start(rig.Options{Size: 3})
	follower := r.Others(leader)[0]
	var text strings.Builder
	for i := range rules {
		fmt.Fprintf(&text, "tenant:%d:* token-bucket %d 1s", i, i+1)
		for period := 2; period <= 16; period++ {
			fmt.Fprintf(&text, " AND token-bucket %d %ds", i+period, period)
		}
		text.WriteString("\n")
	}
	list := func() string {
		var lines strings.Builder
		for _, line := range s.do(follower, "CL.RULE", "LIST").Elems {
			lines.WriteString(line.Text + "\n")
		}
		return lines.String()
	}
	bystanders := s.watchAll(r.Machines...)
	s.do(leader, "CL.RULE", "LOAD", text.String())
	listed := list()
	s.do(follower, "CL.RULE", "LOAD", listed)
	s.expect(strings.Count(listed, "\n") == rules && list() == listed, "%d MiB of rules were listed, loaded back, and listed again", len(listed)/mebibyte)
	s.expectUndisturbed(bystanderWait, bystanders...)
}

func abandonedListings(s *stage) {
	const clients = 20
	r, leader := s.start(rig.Options{Size: 3})
	conn := s.dial(leader)
	for i := range 1000 {
		_, err := conn.Do("CL.TAKE", fmt.Sprint(strings.Repeat("a", 16_000), i), "fixed-window", "1", "365d")
		s.must(err)
	}
	// Matching this against all of those keys takes about a minute.
	slow := "*" + strings.Repeat("a", 1000) + "b"
	var wire []byte
	for range 10 {
		wire = harness.AppendCommand(wire, "SCAN", "0", "MATCH", slow, "COUNT", "10000")
		wire = harness.AppendCommand(wire, "KEYS", slow)
	}
	for _, m := range []*rig.Machine{leader, r.Others(leader)[0]} {
		bystanders := s.watchAll(r.Machines...)
		stopInspecting := s.keepTrying(fmt.Sprint("CL.INSPECT on ", m), func() error {
			reply, err := m.Do("CL.INSPECT", "k")
			return errors.Join(err, reply.Err())
		})
		crowd := s.connectAll(m.Addr, clients, func(conn net.Conn) { _, _ = conn.Write(wire) })
		s.sleep(2 * time.Second)
		closeAll(crowd)
		s.sleep(2 * time.Second)
		before := processorTime(s, leader)
		s.sleep(time.Second)
		s.expectWithin("the leader's processor time in the third second after the clients left", processorTime(s, leader)-before, 300*time.Millisecond)
		stopInspecting(bystanderWait)
		s.expectUndisturbed(bystanderWait, bystanders...)
	}
}

func processorTime(s *stage, m *rig.Machine) time.Duration {
	process, err := procfs.NewProc(m.Pid())
	s.must(err)
	stat, err := process.Stat()
	s.must(err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}
