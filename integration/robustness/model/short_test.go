package model

import (
	"math/rand/v2"
	"testing"
	"time"

	"throttled/integration/harness"
)

const ms = time.Millisecond

func at(moment time.Duration, reply harness.Reply) Result {
	return Result{Reply: reply, Sent: moment, Received: moment + time.Microsecond}
}

// show has the clock read at a moment of real time, when the cluster's time is that far ahead.
func show(c *Clock, moment, ahead time.Duration) {
	reply := grantOf(1, 0)
	untilReset := c.windowStart().Add(clockWindow).Sub(c.start) - moment - ahead
	reply.Elems[4].Int = int64((untilReset + ms - 1) / ms)
	c.Read().Finish(at(moment, reply))
}

// testClock starts on a whole millisecond, so that readings at whole milliseconds are exact.
func testClock() *Clock { return NewClock(time.Unix(1_800_000_000, 0), new(Upsets)) }

// steadyClock has been read every millisecond for ten seconds.
func steadyClock(t *testing.T) *Clock {
	c := testClock()
	for moment := time.Duration(0); moment < 10*time.Second; moment += ms {
		show(c, moment, 0)
	}
	wantVerdict(t, "a steady clock", c.Check, false)
	return c
}

func TestClockIsHeldToRealTime(t *testing.T) {
	for _, c := range []struct {
		name string
		// The clock is read at 1 s, when it is right, and at 2 s, when it is this far ahead.
		ahead  time.Duration
		upset  func(*Upsets)
		breach bool
	}{
		{"behind", -900 * ms, func(*Upsets) {}, false},
		{"gone back", -1001 * ms, func(*Upsets) {}, true},
		{"ahead", ms, func(*Upsets) {}, true},
		{"ahead by its drift", 20 * ms, func(u *Upsets) { u.Drifted(1000*ms, 1500*ms) }, false},
		{"ahead by more than its drift", 21 * ms, func(u *Upsets) { u.Drifted(1000*ms, 1500*ms) }, true},
		{"ahead by a jump", time.Second, func(u *Upsets) { u.Jumped(1100*ms, 1200*ms, time.Second) }, false},
		{"ahead before the jump", time.Second, func(u *Upsets) { u.Jumped(2100*ms, 2200*ms, time.Second) }, true},
	} {
		clock := testClock()
		c.upset(clock.upsets)
		show(clock, time.Second, 0)
		show(clock, 2*time.Second, c.ahead)
		wantVerdict(t, c.name, clock.Check, c.breach)
	}
}

func TestShortMetersAllowNoExtraGrant(t *testing.T) {
	clock := steadyClock(t)
	// Each algorithm may give a burst at once, and the next grant after this long.
	limits := map[algorithm]struct {
		burst int
		next  time.Duration
	}{
		tokenBucket: {meterCount, time.Second / meterCount}, cell: {meterCount, time.Second / meterCount}, leakyBucket: {1, time.Second / meterCount},
		slidingLog: {meterCount, time.Second}, slidingWindow: {meterCount, time.Second}, concurrency: {meterCount, time.Second},
		fixedWindow: {2 * meterCount, time.Second}, slidingCounter: {2 * meterCount, time.Second / 2},
	}
	for early, breach := range map[time.Duration]bool{0: false, 2 * ms: true} {
		for _, m := range NewShortMeters(clock) {
			limit := limits[m.algorithm]
			for range limit.burst {
				m.Take().Finish(at(time.Second, grantOf(meterCount, 0)))
			}
			m.Take().Finish(at(time.Second+limit.next-early, grantOf(meterCount, 0)))
			wantVerdict(t, string(m.algorithm)+", early by "+early.String(), m.Check, breach)
		}
	}
}

func TestShortGroupsJudgeWhatEachReplyHasSeen(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	clock := steadyClock(t)
	var (
		plain    = shortCommand{keys: []int{0}}
		withLong = shortCommand{keys: []int{0, longKey}}
		deletion = shortCommand{verb: del, keys: []int{0}}
		audit    = shortCommand{verb: peek, keys: []int{longKey}}
	)
	// The writes of a history cost 1, 2, 4 and so on.
	sees := func(costs int64) harness.Reply { return grantOf(shortGroupCount, shortGroupCount-costs) }
	type call struct {
		after   time.Duration
		command shortCommand
		reply   harness.Reply
	}
	for _, c := range []struct {
		name      string
		algorithm algorithm
		calls     []call
		breach    bool
	}{
		{"expired", slidingLog, []call{{0, plain, sees(1)}, {1000 * ms, plain, sees(2)}}, false},
		{"forgotten just before it expires", slidingLog, []call{{0, plain, sees(1)}, {998 * ms, plain, sees(2)}}, true},
		{"kept too long", slidingLog, []call{{0, plain, sees(1)}, {1003 * ms, plain, sees(3)}}, true},
		{"kept to the end of its slice", slidingWindow, []call{{0, plain, sees(1)}, {1090 * ms, plain, sees(3)}}, false},
		{"not charged", slidingLog, []call{{0, plain, sees(0)}}, true},
		{"charged twice", slidingLog, []call{{0, plain, sees(2)}}, true},
		{"a window ends whole", fixedWindow, []call{{0, plain, sees(1)}, {900 * ms, plain, sees(3)}, {1000 * ms, plain, sees(4)}}, false},
		{"a window ends in part", fixedWindow, []call{{0, plain, sees(1)}, {900 * ms, plain, sees(3)}, {1000 * ms, plain, sees(6)}}, true},
		{"a log ends whole", slidingLog, []call{{0, plain, sees(1)}, {900 * ms, plain, sees(3)}, {1000 * ms, plain, sees(4)}}, true},
		{"refused, yet seen", slidingLog, []call{{0, plain, tryAgain}, {1 * ms, plain, sees(3)}}, true},
		{"a deletion refused, yet seen", slidingLog, []call{{0, plain, sees(1)}, {1 * ms, deletion, tryAgain}, {2 * ms, plain, sees(4)}}, true},
		{"a deletion in doubt, and seen", slidingLog, []call{{0, plain, sees(1)}, {1 * ms, deletion, lost}, {2 * ms, plain, sees(4)}}, false},
		{"in doubt, seen and kept", slidingLog, []call{{0, withLong, uncertain}, {1 * ms, plain, sees(3)}, {5000 * ms, audit, sees(1)}}, false},
		{"in doubt, unseen and lost", slidingLog, []call{{0, withLong, uncertain}, {1 * ms, plain, sees(2)}, {5000 * ms, audit, sees(0)}}, false},
		{"in doubt, seen and lost", slidingLog, []call{{0, withLong, uncertain}, {1 * ms, plain, sees(3)}, {5000 * ms, audit, sees(0)}}, true},
	} {
		g := NewShortGroup("s", time.Second, rand.New(rand.NewPCG(1, 1)), clock)
		g.algorithms[0] = c.algorithm
		for _, one := range c.calls {
			g.call(one.command).Finish(at(time.Second+one.after, one.reply))
		}
		wantVerdict(t, c.name, g.Check, c.breach)
	}
}

func TestAnOutageLeavesAShortGroupFewCallsToOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	g := NewShortGroup("s", time.Second, random, testClock())
	var stuck []Call
	for range maxShortCalls {
		stuck = append(stuck, g.DrawShort(random))
	}
	for _, call := range stuck {
		call.Finish(at(time.Second, grantOf(shortGroupCount, 0)))
	}
	if len(g.history) != maxUnsettled+maxPeeksInFlight {
		t.Errorf("%d calls that were in flight together are to be ordered", len(g.history))
	}
}
