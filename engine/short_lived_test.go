package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
)

const lease = 95 * ms

// cutWithHorizon is cut as a leader does it, and returns the change's horizon.
func (r *replicated) cutWithHorizon() int64 {
	horizon := r.leader.now + lease + engine.ShortLife
	r.leader.journal.ProposeHorizon(horizon)
	r.cut()
	return horizon
}

// newLeased returns a leader that has committed a horizon and holds its lease.
func newLeased(t *testing.T) *replicated {
	r := newReplicated(t)
	r.cutWithHorizon()
	r.commit(1)
	r.leader.leased = true
	return r
}

func pendingOf(b *call.Batch) (pending []bool) {
	for i := range b.Calls {
		pending = append(pending, b.Calls[i].Pending)
	}
	return pending
}

func TestWhichCallsWaitForACommit(t *testing.T) {
	t.Parallel()
	const short, long = "TAKE k fixed-window 5 1s", "TAKE m fixed-window 5 month"
	for name, test := range map[string]struct {
		lines       []string
		transaction bool
		want        []bool
	}{
		"limits of a second": {
			lines: []string{"TAKE a fixed-window 5 1s", "TAKE b sliding-log 5 1s", "TAKE c sliding-window 5 1s", "TAKE d concurrency 5 1s LEASE x", "RELEASE d x"},
			want:  []bool{false, false, false, false, false},
		},
		"a bucket, until its debt passes a second": {lines: []string{"TAKE k gcra 100 1m", "TAKE k gcra 100 1m", "PEEK k gcra 100 1m"}, want: []bool{false, true, true}},
		"a long limit on another key":              {lines: []string{long, short, long, short}, want: []bool{true, false, true, false}},
		"a long limit on the same key":             {lines: []string{"TAKE k fixed-window 5 month", short}, want: []bool{true, true}},
		"a reader of the short key of an AND":      {lines: []string{short + " AND m fixed-window 5 month", "PEEK k fixed-window 5 1s"}, want: []bool{true, true}},
		"an ID":                                    {lines: []string{short + " ID x", short}, want: []bool{true, true}},
		"a deletion":                               {lines: []string{short, "DEL k", short}, want: []bool{false, true, true}},
		"a rule":                                   {lines: []string{short, "SET other UNLIMITED", short}, want: []bool{false, true, true}},
		"a refund that makes a debt short":         {lines: []string{"TAKE k gcra 9 9s COST 5", "ADJUST k gcra 9 9s BY -5", "PEEK k gcra 9 9s"}, want: []bool{true, true, true}},
		"a short transaction":                      {lines: []string{short, short}, transaction: true, want: []bool{false, false}},
		"a mixed transaction":                      {lines: []string{short, long}, transaction: true, want: []bool{true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			r, b := newLeased(t), batchOf(test.lines...)
			if test.transaction {
				b.Calls[0].Group = int32(len(b.Calls))
			}
			r.leader.run(b)
			if got := pendingOf(b); !slices.Equal(got, test.want) {
				t.Errorf("pending is %v, want %v", got, test.want)
			}
		})
	}
}

func TestShortWriteWaitsWithoutALeaseOrPastTheHorizon(t *testing.T) {
	t.Parallel()
	r := newLeased(t)
	r.leader.leased = false
	if !r.leader.call("TAKE a sliding-log 5 1s").Pending {
		t.Error("a grant without a lease did not wait")
	}
	r.leader.leased = true
	if !r.leader.call("PEEK a sliding-log 5 1s").Pending {
		t.Error("a reader of that grant did not wait")
	}
	r.leader.now += second
	if !r.leader.call("TAKE b sliding-log 5 1s").Pending {
		t.Error("a grant that outlasts the horizon did not wait")
	}
}

func TestBusyKeyStopsWaitingOnceItsLastingWriteCommits(t *testing.T) {
	t.Parallel()
	r := newLeased(t)
	r.leader.call("TAKE k sliding-log 9 1s ID x")
	r.cutWithHorizon()
	if !r.leader.call("TAKE k sliding-log 9 1s").Pending || r.leader.receipt.VisibleFrom != 2 {
		t.Fatalf("a call that read change 2 has the receipt %+v", r.leader.receipt)
	}
	r.commit(1)
	if r.leader.call("TAKE k sliding-log 9 1s").Pending {
		t.Error("a call waited for the short-lived write before it")
	}
}

func TestManyLongLimitsMakeNoShortOneWait(t *testing.T) {
	t.Parallel()
	r := newLeased(t)
	for i := range 20_000 {
		r.leader.call("TAKE quota:%d fixed-window 5 month", i)
	}
	for i := range 100 {
		if r.leader.call("TAKE user:%d fixed-window 5 1s", i).Pending {
			t.Fatalf("user:%d waits", i)
		}
	}
}

// The leader dies at a random moment. The calls that could have been answered by then must make a
// history by themselves, and from the horizon on that must be the same as what was committed.
func TestAnsweredCallsAreAHistoryThatAgreesWithTheLogAtTheHorizon(t *testing.T) {
	t.Parallel()
	type past struct {
		line, reply string
		now         int64
		receipt     engine.Receipt
	}
	lostGrants := 0
	eachSeed(t, 400, func(t *testing.T, d dice) {
		r := newReplicated(t)
		horizons := []int64{start}
		var calls []past
		for range 10 + d.IntN(60) {
			r.leader.now += 1000 + pick(d, 0, 0, 0, 10*ms, 60*ms, 400*ms)
			r.leader.leased = !d.oneIn(10)
			line := mixedCall(d)
			calls = append(calls, past{line, r.leader.reply("%s", line), r.leader.now, r.leader.receipt})
			if d.oneIn(4) {
				horizons = append(horizons, r.cutWithHorizon())
			}
			if d.oneIn(3) {
				r.commit(d.IntN(len(r.inDoubt) + 1))
			}
		}
		answered := newNode(t)
		for _, c := range calls {
			if c.receipt.Change <= r.committed {
				answered.now = c.now
				answered.expect(c.reply, "%s", c.line)
				if c.receipt.WroteIn > r.committed {
					lostGrants++
				}
			}
		}
		r.replica.now = horizons[r.committed]
		r.replica.expectSameAs(answered, "the successor")
	})
	if lostGrants < 50 {
		t.Fatalf("only %d answered writes were lost, so little was tested", lostGrants)
	}
}

// mixedCall returns a call on limits that last about as long as a short-lived write may, or much longer.
func mixedCall(d dice) string {
	key := pick(d, "a", "b", "c", "d")
	limit := map[string]string{"a": "fixed-window 3 1s", "b": "sliding-log 3 1s", "c": "gcra 6 3s", "d": "sliding-window 3 1s"}[key]
	clause := key + " " + limit
	switch d.IntN(24) {
	case 0:
		return "TAKE " + clause + " AND long fixed-window 4 1h"
	case 1:
		return fmt.Sprint("TAKE ", clause, " ID ", d.IntN(4))
	case 2:
		return "DEL " + pick(d, key, "long")
	case 3:
		return pick(d, "SET "+key+" BLOCK FOR 1s", "UNSET "+key+" TEMPORARY", "TAKE "+clause+" PENALTY 2s")
	case 4, 5:
		return "ADJUST " + clause + " BY -2"
	case 6, 7:
		return "TAKE " + clause + " AND e sliding-log 4 1s"
	case 8, 9:
		return "PEEK " + clause
	default:
		return "TAKE " + clause
	}
}
