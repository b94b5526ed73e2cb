package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"throttled/engine/call"
	"throttled/engine/limit"
)

// The transcripts show each of these faults in one algorithm. Here they are ruled out in all.
// LEASE is ignored where nothing is leased, so one line serves every algorithm.

// inEveryAlgorithm gives test a fresh engine for each.
func inEveryAlgorithm(t *testing.T, test func(n *node, algorithm string)) {
	t.Parallel()
	eachOf(t, algorithms, func(t *testing.T, algorithm string) { test(newNode(t), algorithm) })
}

func (n *node) expectRemaining(want int64, clause string) {
	n.t.Helper()
	if got := n.decide("PEEK %s", clause).Remaining; got != want {
		n.t.Fatalf("at %v: %s has %d remaining, not %d", time.Duration(n.now-start), clause, got, want)
	}
}

func TestOverloadedLeakyBucketLetsOutItsRateEvenly(t *testing.T) {
	t.Parallel()
	for _, rate := range []int64{160, 170, 1500, 5000} {
		n := newNode(t)
		var out int64
		for ; n.now < start+2*second; n.now += second / (2 * rate) {
			if d := n.decide("TAKE k leaky-bucket %d 1s RESERVE 100ms", rate); !d.Limited {
				if late := n.now + d.Wait - (start + out*second/rate); late < 0 || late > 1 {
					t.Fatalf("at %d a second, call %d goes %d ns off its time", rate, out, late)
				}
				out++
			}
		}
		if want := rate * 21 / 10; out != want {
			t.Errorf("at %d a second, %d calls go in 2.1 s, not %d", rate, out, want)
		}
	}
}

func TestLongRestLeavesALimitFull(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		clause := fmt.Sprint("k ", algorithm, " 1000000 1s")
		for _, rest := range []int64{12 * hour, 50 * year} {
			n.expect("0 1000000 0 ...", "TAKE %s COST 1000000 LEASE a", clause)
			n.now += rest
			n.expect("0 1000000 1000000 0 0 0", "PEEK %s", clause)
		}
	})
}

func TestCountOfZeroDeniesAndStoresNothing(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		for _, rest := range []string{"", "COST 0", "PENALTY 1m", "WAIT 1h", "RESERVE 1h", "ID t"} {
			n.expect("1 0 0 -1 0 0", "TAKE k %s 0 1s %s LEASE a", algorithm, rest)
		}
		n.expect("ERR period ...", "TAKE k %s 1 0 LEASE a", algorithm)
		if n.Memory() != 0 {
			n.t.Fatalf("%q is stored", n.Contents(0))
		}
	})
}

func TestClockThatStepsBackMakesNoQuota(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		n.expect("0 4 0 ...", "TAKE k %s 4 2s COST 4 LEASE a", algorithm)
		want := n.reply("TAKE k %s 4 2s LEASE b", algorithm)
		for _, n.now = range []int64{start - 10*second, start - year, start} {
			n.expect(want, "TAKE k %s 4 2s LEASE b", algorithm)
			n.expect(want, "TAKE k %s 4 2s LEASE b AND other fixed-window 1 1s", algorithm)
		}
		// Nor may a call from before a sweep start afresh in the past.
		n.now = start + minute
		n.sweep()
		n.now = start
		n.expect("0 4 0 ...", "TAKE k %s 4 2s COST 4 LEASE a", algorithm)
		n.now = start + minute
		n.expect(want, "TAKE k %s 4 2s LEASE b", algorithm)
	})
}

func TestChangeOfCountKeepsUsage(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		n.expect("0 10 3 ...", "TAKE k %s 10 1h COST 7 LEASE a", algorithm)
		for _, count := range []int64{1000000, 3, 999983, 1, 10} {
			n.expect("1 ...", "TAKE k %s %d 1h COST 1000001 LEASE b", algorithm, count)
			n.expectRemaining(max(0, count-7), fmt.Sprint("k ", algorithm, " ", count, " 1h"))
		}
		for _, change := range []string{"SET k %s 10 1h", `LOAD "k %s 10 60m"`, "SET k %s 10 hour FOR 1m", "SET k* %s 1 1s"} {
			if algorithm != "fixed-window" || !strings.Contains(change, "hour") {
				n.expect("OK", change, algorithm)
				n.expectRemaining(3, "k")
			}
		}
	})
}

func TestCallsWithinTheRateAllPassAcrossWindows(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		for i := range 2500 {
			n.now += 2 * ms
			if i%250 == 249 {
				n.sweep()
			}
			n.expect("0 ...", "TAKE k %s 3000 1s LEASE %d", algorithm, i)
		}
	})
}

func TestDenialChargesNothing(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		user, site := "user "+algorithm+" 10 1m", "site "+algorithm+" 100 1m"
		n.expect("0 10 2 ...", "TAKE %s COST 8 LEASE a", user)
		n.expect("1 10 2 ...", "TAKE %s COST 5 LEASE b", user)
		n.expect("1 10 2 -1 ...", "TAKE %s COST 11 LEASE b", user)
		n.expect("1 10 2 -1 ...", "TAKE %s COST 9223372036854775807 LEASE b RESERVE 24h", user)
		n.expect("1 10 2 ... 1", "TAKE %s LEASE b AND %s COST 5 LEASE b", site, user)
		n.expectRemaining(2, user)
		n.expect("0", "EXISTS site")
	})
}

func TestRetriesWithOneIDAreChargedOnce(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		if grants := n.granted(5, "TAKE k %s 10 1h LEASE a ID t", algorithm); grants != 5 {
			n.t.Fatalf("%d of 5 tries were granted", grants)
		}
		n.expectRemaining(9, "k "+algorithm+" 10 1h")
	})
}

func TestPenaltyLocksForItsTimeAndNoLonger(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		plain := "k " + algorithm + " 1 1s"
		n.expect("0 ...", "TAKE %s PENALTY 1m LEASE a", plain)
		n.expect(n.reply("PEEK %s", plain), "PEEK %s PENALTY 1m", plain)
		n.expect("1 1 0 60000 60000 0", "TAKE %s PENALTY 1m LEASE b", plain)
		n.now += 59 * second
		n.expect("1 1 0 1000 1000 0", "TAKE %s PENALTY 1h LEASE b", plain)
		n.expect("1 1 0 1000 1000 0", "TAKE %s COST 0 LEASE b", plain)
		n.expect("0 1 0 0 1000 0", "ADJUST %s BY -1", plain)
		n.now += second
		n.expect("0 1 0 ...", "TAKE %s LEASE b", plain)
	})
}

func TestPerCallCountsCalls(t *testing.T) {
	inEveryAlgorithm(t, func(n *node, algorithm string) {
		clause := "k " + algorithm + " 5 1h PERCALL"
		n.expect("0 5 4 ...", "TAKE %s COST 0 LEASE a", clause)
		n.expect("0 5 3 ...", "TAKE %s COST 1000 LEASE b RESERVE 1h", clause)
		n.expect("0 5 3 ...", "ADJUST %s BY 2", clause)
		n.expect("0 5 3 ...", "ADJUST %s BY -2", clause)
	})
}

func TestShortLeaseAmongManyLongOnesEndsOnTime(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for i := range 50 {
		n.now += ms
		n.expect("0 ...", "TAKE k concurrency 99 1h LEASE %d", i)
	}
	n.expect("0 99 48 ...", "TAKE k concurrency 99 1s LEASE short")
	n.now += second
	n.expectRemaining(49, "k concurrency 99 1h")
}

func TestKeyHoldsSixteenLimits(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	key := strings.Repeat("k", call.MaxKey)
	for i := range limit.MaxPerKey - 1 {
		for range 20 {
			n.now += ms
			n.expect("0 ...", "TAKE %s sliding-log 99 %d PENALTY 1s", key, 10+i)
		}
	}
	n.expect("ERR ...16 limits...", "TAKE %s fixed-window 9 1h AND %s fixed-window 9 2h", key, key)
	n.expect("0 9 8 ...", "TAKE %s fixed-window 9 1h", key)
	n.expect("ERR ...16 limits...", "TAKE %s fixed-window 9 2h", key)
	n.expect("ERR ...16 limits...", "ADJUST %s fixed-window 9 2h BY 1", key)
	n.expect("0 9 7 ...", "TAKE %s fixed-window 9 1h", key)
	n.now += 10 * second
	n.expect("0 9 8 ...", "TAKE %s fixed-window 9 2h", key)
}

func TestLargestCall(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	rule := "SET * concurrency 99 1h AND concurrency 99 1h PERCALL"
	for i := range limit.MaxPerKey - 2 {
		rule += fmt.Sprint(" AND sliding-log 99 ", 100+i)
	}
	r.leader.expect("OK", "%s ADAPT 1 2", rule)
	r.leader.expect("OK", "REPORT * 50")
	name := strings.Repeat("n", call.MaxName-1)
	for round := range 15 {
		var clauses []string
		for i := range call.MaxClauses {
			clauses = append(clauses, fmt.Sprintf("%s%x LEASE %s%x", strings.Repeat("k", call.MaxKey-1), i, name, round))
		}
		r.leader.now += ms
		for range 2 {
			r.leader.expect(fmt.Sprint("0 79 ", 78-round, " ..."), "TAKE %s ID %s%x", strings.Join(clauses, " AND "), name, round)
		}
		r.commitAll()
	}
	if got, want := r.replica.Stats().Records, r.leader.Stats().Records; got != want {
		t.Fatalf("the replica has %d records of %d", got, want)
	}
	key := strings.Repeat("k", call.MaxKey-1) + "0"
	r.leader.expect("... | lease:14=...", "INSPECT %s", key)
	r.leader.expect("1", "RELEASE %s %s0", key, name)
	r.leader.expect("1", "DEL %s", key)
	r.leader.expect("0 ...", "TAKE %s LEASE a", key)
	r.leader.expect("0", "RELEASE %s %s1", key, name)
	r.leader.expectNothingLeft()
}
