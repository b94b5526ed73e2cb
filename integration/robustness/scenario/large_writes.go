//go:build linux

package scenario

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"throttled/integration/harness"
	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

// A transaction is a MULTI of takes, each on keys of its own.
type transaction struct {
	name string
	// takes says what the commands are, for the scenario's promise.
	takes string
	count int
	// format is a command. Its first verb stands for a prefix of the keys, and its second for the command's number.
	format string
	// mayBeRefused allows an ERR that names a bound, in place of a commit.
	mayBeRefused bool
	// cutToFit sends a transaction that is refused again, a twentieth shorter each time.
	cutToFit bool
}

var transactions = []transaction{
	{name: "multi-plain", takes: "plain takes", count: 100_000, format: "CL.TAKE %s:%d token-bucket 10 365d"},
	{
		name: "multi-largest", takes: "takes with ID on long keys, cut down until it is just within the bound,", count: 50_000, cutToFit: true,
		format: "CL.TAKE %s:%d:" + strings.Repeat("k", 200) + " token-bucket 10 365d ID request-%[2]d",
	},
	{name: "multi-id", takes: "takes with ID", count: 100_000, format: "CL.TAKE %s:%d token-bucket 10 365d ID request-%[2]d", mayBeRefused: true},
	{
		name: "multi-limits", takes: "takes of 4 clauses, under a rule of 16 limits,", count: 100_000, mayBeRefused: true,
		format: "CL.TAKE %s:%d AND %[1]s:%[2]d:b AND %[1]s:%[2]d:c AND %[1]s:%[2]d:d",
	},
}

func init() {
	for _, t := range transactions {
		promise := fmt.Sprintf("a MULTI of %d %s commits", t.count, t.takes)
		if t.mayBeRefused {
			promise += " or is refused"
		}
		promise += ", and others are served"
		register(t.name, promise, func(s *stage) { t.run(s, network.Condition{}, bystanderWait) })
		register(t.name+"-100mbit", promise+", over links of 100 Mbit/s", func(s *stage) {
			t.run(s, network.Condition{BytesPerSecond: 100 * network.Megabit}, 5*time.Second)
		})
	}
	register("delete-million-leases", "DEL of a key with a million leases is a small entry that nobody else notices", deleteMillionLeases)
	register("load-many-rules", "100,000 rules of 16 limits are loaded, and others are served", loadManyRules)
}

// sixteenLimits is the most that a rule can have. Their periods differ, so each keeps a state of its own.
func sixteenLimits(count int) string {
	var limits []string
	for days := range 16 {
		limits = append(limits, fmt.Sprintf("token-bucket %d %dd", count, 10+days))
	}
	return strings.Join(limits, " AND ")
}

var namesBound = regexp.MustCompile(`^ERR .*\d`)

func (t transaction) run(s *stage, links network.Condition, longestWait time.Duration) {
	r, leader := s.start(rig.Options{Size: 3})
	s.do(leader, strings.Fields("CL.RULE SET large:* "+sixteenLimits(10))...)
	r.SetAllLinks(links)
	bystanders := s.watchAll(r.Machines...)
	for _, m := range []*rig.Machine{leader, r.Others(leader)[0]} {
		prefix := fmt.Sprint("large:", m.Index)
		reply, took, err := t.send(s.dial(m), prefix)
		for t.cutToFit && namesBound.MatchString(reply.Text) && t.count > 0 {
			t.count = t.count * 19 / 20
			reply, took, err = t.send(s.dial(m), prefix)
		}
		granted := len(reply.Elems) == t.count && !slices.ContainsFunc(reply.Elems, func(r harness.Reply) bool { return r.Kind != harness.Array || r.Elems[0].Int != 0 })
		refused := reply.Kind == harness.Error && namesBound.MatchString(reply.Text)
		s.expect(granted || refused && t.mayBeRefused, "through %v (%v leads), EXEC answered after %v: %s", m, leader, took.Round(time.Millisecond), describe(reply, err))
		if granted || refused {
			ends := s.do(leader, "EXISTS", t.command(prefix, 0)[1], t.command(prefix, t.count-1)[1]).Int
			s.expect(granted && ends == 2 || refused && ends == 0, "of its first and last key, %d exist", ends)
		}
		s.sleep(time.Second)
	}
	expectAftermath(s, r, leader, longestWait, bystanders)
}

func (t transaction) command(prefix string, number int) []string {
	return strings.Fields(fmt.Sprintf(t.format, prefix, number))
}

// send returns the reply to EXEC, or the first error that a command got when it was queued.
func (t transaction) send(conn *harness.Conn, prefix string) (reply harness.Reply, took time.Duration, err error) {
	commands := [][]string{{"MULTI"}}
	for i := range t.count {
		commands = append(commands, t.command(prefix, i))
	}
	queued, err := conn.Pipeline(commands...)
	if err != nil {
		return reply, 0, err
	}
	sent := time.Now()
	reply, err = conn.Do("EXEC")
	if i := slices.IndexFunc(queued, func(r harness.Reply) bool { return r.Kind == harness.Error }); i >= 0 && reply.IsError("EXECABORT") {
		reply = queued[i]
	}
	return reply, time.Since(sent), err
}

// describe puts the outcome of a command on a short line.
func describe(reply harness.Reply, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case len(reply.Elems) > 0 && reply.Ints() == nil:
		return fmt.Sprintf("%d replies, the last %v", len(reply.Elems), reply.Elems[len(reply.Elems)-1])
	}
	return reply.String()
}

// expectAftermath checks that a large write has disturbed nobody, has reached every node, and has taken under 1 GiB on each.
func expectAftermath(s *stage, r *rig.Rig, leader *rig.Machine, longestWait time.Duration, bystanders []*bystander) {
	s.expectUndisturbed(longestWait, bystanders...)
	for _, follower := range r.Others(leader) {
		s.expectCaughtUp(leader, follower, 5*time.Second)
	}
	var peak uint64
	for _, m := range r.Machines {
		process, err := procfs.NewProc(m.Pid())
		s.must(err)
		status, err := process.NewStatus()
		s.must(err)
		peak = max(peak, status.VmHWM)
	}
	s.expect(peak < 1<<30, "the most that a node ever had resident: %d MiB (under 1024)", peak>>20)
}

func deleteMillionLeases(s *stage) {
	const leases, batch, smallEntry = 1_000_000, 5000, 1 << 20
	take := func(lease int) []string {
		return strings.Fields(fmt.Sprintf("CL.TAKE crowded concurrency %d 365d LEASE lease-%d", leases, lease))
	}
	r, leader := s.start(rig.Options{Size: 3})
	conn := s.dial(leader)
	for first := 0; first < leases; first += batch {
		commands := make([][]string, batch)
		for i := range commands {
			commands[i] = take(first + i)
		}
		replies, err := conn.Pipeline(commands...)
		s.must(err)
		for _, reply := range replies {
			s.must(reply.Err())
		}
	}
	s.expect(s.do(leader, take(leases)...).Matches("1 ..."), "the key holds %d leases, and denies another", leases)
	s.sleep(2 * time.Second) // Snapshots of all this are still being written.

	bystanders := s.watchAll(r.Machines...)
	before, sent := r.Network.Carried(), time.Now()
	reply, err := conn.Do("DEL", "crowded")
	s.expect(reply.Matches("1"), "DEL answered after %v: %s", time.Since(sent).Round(time.Millisecond), describe(reply, err))
	carried := r.Network.Carried() - before
	s.expect(carried < smallEntry, "meanwhile the nodes sent each other %d KiB (under %d)", carried>>10, smallEntry>>10)
	reply, err = conn.Do(take(0)...)
	s.expect(reply.Matches(fmt.Sprintf("0 %d %d ...", leases, leases-1)), "a lease of an old name is then the key's only one: %s", describe(reply, err))
	s.sleep(8 * time.Second) // The leases may be swept away later.
	expectAftermath(s, r, leader, bystanderWait, bystanders)
}

func loadManyRules(s *stage) {
	const rules = 100_000
	var text strings.Builder
	for i := range rules {
		fmt.Fprintf(&text, "tenant:%d:* %s\n", i, sixteenLimits(1000+i))
	}
	r, leader := s.start(rig.Options{Size: 3})
	bystanders := s.watchAll(r.Machines...)
	sent := time.Now()
	reply, err := leader.Do("CL.RULE", "LOAD", text.String())
	s.expect(err == nil && reply.Err() == nil, "CL.RULE LOAD of %d MiB answered after %v: %s", text.Len()>>20, time.Since(sent).Round(time.Millisecond), describe(reply, err))
	s.sleep(5 * time.Second) // The followers parse the rules after the commit.
	expectAftermath(s, r, leader, bystanderWait, bystanders)

	successor := r.Others(leader)[0]
	s.must(successor.Lead())
	reply = s.do(successor, "CL.TAKE", fmt.Sprintf("tenant:%d:user", rules-1))
	s.expect(reply.Matches(fmt.Sprintf("0 %d ...", 1000+rules-1)), "under the next leader, the last rule answers %v", reply)
}
