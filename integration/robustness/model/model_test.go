package model

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"throttled/integration/harness"
)

var (
	tryAgain  = harness.Reply{Kind: harness.Error, Text: "TRYAGAIN no leader"}
	uncertain = harness.Reply{Kind: harness.Error, Text: "UNCERTAIN the leader was lost"}
	lost      = harness.Reply{}
)

func grantOf(limit, remaining int64) harness.Reply {
	reply := harness.Reply{Kind: harness.Array}
	for _, n := range []int64{0, limit, remaining, 0, 0, 0} {
		reply.Elems = append(reply.Elems, harness.Reply{Kind: harness.Integer, Int: n})
	}
	return reply
}

// inTurn finishes calls one after another, a step apart.
func inTurn(step time.Duration, next func() Call, replies []harness.Reply) {
	for i, reply := range replies {
		sent := step * time.Duration(i+1)
		next().Finish(Result{Reply: reply, Sent: sent, Received: sent + time.Microsecond})
	}
}

func wantVerdict(t *testing.T, name string, check func() (int, error), breach bool) {
	t.Helper()
	if _, err := check(); errors.Is(err, ErrBreach) != breach || !breach && err != nil {
		t.Errorf("%s: got %v, want a breach: %t", name, err, breach)
	}
}

func TestGroupsAndLedgersJudgeOutages(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, c := range []struct {
		name string
		// between comes after the first grant, and the next has used this much.
		between        harness.Reply
		used           int64
		withID, breach bool
	}{
		{"refused", tryAgain, 2, false, false},
		{"refused, yet applied", tryAgain, 3, false, true},
		{"uncertain, not applied", uncertain, 2, false, false},
		{"uncertain, applied", uncertain, 3, false, false},
		{"lost, applied", lost, 3, false, false},
		{"lost, applied twice", lost, 4, false, true},
		{"a grant forgotten", uncertain, 1, false, true},
		{"a retry with ID charged again", uncertain, 3, true, true},
	} {
		g := NewGroup("g", rand.New(rand.NewPCG(1, 1)), new(Upsets))
		one := command{clauses: []clause{{key: &g.keys[ruledKey], count: 9, cost: 1}}}
		inTurn(time.Second, func() Call {
			if c.withID && len(g.history) > 0 {
				one.token = 1
			}
			return g.call(one)
		}, []harness.Reply{grantOf(9, 8), c.between, grantOf(9, 9-c.used)})
		wantVerdict(t, "group, "+c.name, g.Check, c.breach)

		l := &Ledger{WithID: c.withID, Upsets: new(Upsets)}
		inTurn(time.Second, l.Take, []harness.Reply{grantOf(ledgerCount, ledgerCount-1), c.between, grantOf(ledgerCount, ledgerCount-c.used)})
		wantVerdict(t, "ledger, "+c.name, l.Check, c.breach)
	}
}

func TestRelaxedLedgerBoundsOneLoss(t *testing.T) {
	for step, breach := range map[time.Duration]bool{24 * time.Millisecond: false, 26 * time.Millisecond: true} {
		var replies []harness.Reply
		for _, used := range []int64{1, 2, 3, 4, 2} {
			replies = append(replies, grantOf(ledgerCount, ledgerCount-used))
		}
		l := &Ledger{MayForget: true, Upsets: new(Upsets)}
		inTurn(step, l.Take, replies)
		wantVerdict(t, "three grants lost, each "+step.String(), l.Check, breach)
	}
}

func TestMetersPassTheRateAndCatchTwiceIt(t *testing.T) {
	for step, breach := range map[time.Duration]bool{meterPeriod/meterCount + time.Millisecond: false, meterPeriod / meterCount / 2: true} {
		for _, m := range NewMeters(new(Upsets)) {
			var replies []harness.Reply
			for range meterReach {
				replies = append(replies, grantOf(meterCount, 0))
			}
			inTurn(step, m.Take, replies)
			wantVerdict(t, string(m.algorithm)+", a grant each "+step.String(), m.Check, breach)
		}
	}
}

func TestFlushExplainsOnlyTheLossThatItOverlaps(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	for _, c := range []struct {
		name string
		// The grants are at 1, 2 and 3 s, and the third has used this much.
		flushAt                   time.Duration
		used                      int64
		groupBreach, ledgerBreach bool
	}{
		{"flushed before the third", 2500 * time.Millisecond, 1, false, false},
		{"flushed, yet remembered", 2500 * time.Millisecond, 3, true, false},
		{"flushed in part", 2500 * time.Millisecond, 2, true, true},
		{"forgotten before the flush", 4 * time.Second, 1, true, true},
		{"forgotten after the flush", time.Millisecond, 1, true, true},
	} {
		upsets := new(Upsets)
		upsets.Flush(c.flushAt).Finish(Result{Reply: harness.Reply{Kind: harness.Simple, Text: "OK"}, Sent: c.flushAt, Received: c.flushAt + time.Millisecond})
		g := NewGroup("g", rand.New(rand.NewPCG(1, 1)), upsets)
		one := command{clauses: []clause{{key: &g.keys[ruledKey], count: 9, cost: 1}}}
		inTurn(time.Second, func() Call { return g.call(one) }, []harness.Reply{grantOf(9, 8), grantOf(9, 7), grantOf(9, 9-c.used)})
		wantVerdict(t, "group, "+c.name, g.Check, c.groupBreach)

		l := &Ledger{Upsets: upsets}
		inTurn(time.Second, l.Take, []harness.Reply{grantOf(ledgerCount, ledgerCount-1), grantOf(ledgerCount, ledgerCount-2), grantOf(ledgerCount, ledgerCount-c.used)})
		wantVerdict(t, "ledger, "+c.name, l.Check, c.ledgerBreach)
	}
}
