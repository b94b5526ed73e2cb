package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"throttled/engine/call"
	"throttled/engine/limit"
)

func transaction(calls int, line func(i int) string) *call.Batch {
	b := new(call.Batch)
	for i := range calls {
		if err := addCall(b, line(i)); err != nil {
			panic(err)
		}
	}
	b.Calls[0].Group = int32(calls)
	return b
}

func sixteenLimits(algorithm string) string {
	var limits []string
	for period := range limit.MaxPerKey {
		limits = append(limits, fmt.Sprintf("%s 1000000 %dh", algorithm, period+1))
	}
	return strings.Join(limits, " AND ")
}

func TestTransactionPastABoundChangesNothing(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		calls      int
		line, want string
	}{
		{20_000, "TAKE a%[1]d AND b%[1]d AND c%[1]d AND d%[1]d", "ERR ...24 MiB..."},
		{20_000, "PEEK a%[1]d AND b AND c AND d", "ERR ...1000000 limits..."},
		{2000, "TAKE " + strings.Repeat("k", 5000) + "%d token-bucket 1 1h ID x", "ERR ...24 MiB..."},
	} {
		n := newNode(t)
		n.expect("OK", "SET * %s", sixteenLimits("sliding-log"))
		before := n.Contents(n.now)
		b := transaction(c.calls, func(i int) string { return fmt.Sprintf(c.line, i) })
		n.run(b)
		for _, made := range []*call.Call{&b.Calls[0], &b.Calls[c.calls-1]} {
			if !matches(render(made), c.want) || !made.Err.RefusesAll() {
				t.Errorf("%.60s gives %s", c.line, render(made))
			}
		}
		if !slices.Equal(before, n.Contents(n.now)) {
			t.Errorf("%.60s changed something", c.line)
		}
	}
}

func TestRuleThatATransactionSetsIsWeighedToo(t *testing.T) {
	t.Parallel()
	b := transaction(20_000, func(i int) string {
		if i == 0 {
			return "SET * " + sixteenLimits("sliding-log")
		}
		return fmt.Sprintf("TAKE a%[1]d AND b%[1]d AND c%[1]d AND d%[1]d", i)
	})
	n := newNode(t)
	n.run(b)
	if !b.Calls[0].Err.RefusesAll() {
		t.Errorf("it gives %s", render(&b.Calls[0]))
	}
	n.expect("none", "LIST")
}

func TestHundredThousandPlainTakesAreOneBoundedChange(t *testing.T) {
	t.Parallel()
	calls := 100_000
	if testing.Short() {
		calls /= 10
	}
	for _, line := range []string{
		"TAKE " + strings.Repeat("k", 120) + "%d token-bucket 1 1h", "TAKE one sliding-log 1000000 1h", "TAKE one concurrency 1000000 1h LEASE %d",
	} {
		r := newReplicated(t)
		b := transaction(calls, func(i int) string { return strings.Replace(line, "%d", fmt.Sprint(i), 1) })
		r.leader.run(b)
		if last := &b.Calls[calls-1]; last.Err != nil || last.Limited {
			t.Fatalf("%.60s gives %s", line, render(last))
		}
		expectBetween(t, "the size of the change", int64(len(r.cut())), 1, call.MaxWrite)
		r.commit(1)
		r.replica.expectSameAs(r.leader, "the replica")
	}
}

// Logs that grow change their records' sizes, so each write is a new image until the journal is compacted.
func TestRecordsThatAreWrittenOverAndOverAreSentOnceAndRolledBack(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.leader.expect("OK", "SET * %s", sixteenLimits("sliding-log"))
	work := func() {
		for i := range 3000 {
			r.leader.now += ms
			r.leader.decide("TAKE %d", i%3)
		}
	}
	work()
	expectBetween(t, "the size of the change", int64(len(r.cut())), 1, 4<<20)
	r.commit(1)
	r.replica.expectSameAs(r.leader, "the replica")
	work()
	r.leader.journal.Rollback()
	r.leader.expectSameAs(r.replica, "the leader after a rollback")
}

func TestDeletingALargeKeyIsASmallChange(t *testing.T) {
	t.Parallel()
	const leases = 40_000
	r := newReplicated(t)
	n := r.leader
	for i := range leases {
		n.now += 1000
		n.decide("TAKE k concurrency 1000000 1h LEASE %d AND k sliding-log 1000000 1h", i)
	}
	r.commitAll()
	n.expect("1", "DEL k")
	expectBetween(t, "the size of the change", int64(len(r.cut())), 1, 1000)

	// The old leases are still stored, and must not be taken for those of the key's next life.
	n.expect("0 2 1 ...", "TAKE k concurrency 2 1h LEASE 7 ID a")
	n.expect("0", "RENEW k 8")
	n.expect("0", "RELEASE k 8")
	n.expect("0 2 0 ...", "TAKE k concurrency 2 1h LEASE 9")
	n.expect("1 2 0 ...", "TAKE k concurrency 2 1h LEASE 10")
	if shown := n.reply("INSPECT k"); strings.Count(shown, "lease:") != 2 || !strings.Contains(shown, "=7 COST") || !strings.Contains(shown, "=9 COST") {
		t.Errorf("INSPECT shows %.500s", shown)
	}
	for range 25 {
		n.sweep()
		expectBetween(t, "the size of a sweep's change", int64(len(r.cut())), 0, 1<<20)
	}
	r.commitAll()
	r.replica.expectSameAs(n, "the replica")
	expectBetween(t, "the records left", r.replica.Stats().Records, 5, 5) // the key, two leases, an ID and its generation
	n.expect("1", "RENEW k 7")
}

func TestFormat1DeletesAKeyAtOnceOrNotAtAll(t *testing.T) {
	t.Parallel()
	n := newFormat1Node(t)
	key, name := strings.Repeat("k", call.MaxName), strings.Repeat("n", call.MaxName-10)
	for i := range 54_000 {
		n.decide("TAKE %s concurrency 1000000 1h LEASE %s%d", key, name, i)
		if i == 2000 {
			n.expect("1", "DEL %s", key)
			expectBetween(t, "the records left", n.Stats().Records, 0, 0)
		}
	}
	n.expect("ERR ...needs data format 2...", "DEL %s", key)
	n.expect("1", "EXISTS %s", key)
}
