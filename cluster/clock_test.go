package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"throttled/engine"
)

// onFakeTime runs a test in which the monotonic clock moves only by sleeping.
func onFakeTime(t *testing.T, test func(*testing.T)) {
	defer func(start time.Time) { processStart = start }(processStart)
	synctest.Test(t, func(t *testing.T) {
		processStart = time.Now()
		test(t)
	})
}

const someTime = 1_800_000_000 * int64(time.Second)

func wantTime(t *testing.T, c *clock, sinceSomeTime time.Duration) {
	t.Helper()
	if got := time.Duration(c.now() - someTime); got != sinceSomeTime {
		t.Errorf("the clock is at %v, want %v", got, sinceSomeTime)
	}
}

func TestWallClockSetBackAndRestoredMakesNoQuota(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		e := engine.New(engine.Options{})
		defer e.Close()
		var c clock
		granted := 0
		for _, wallError := range []time.Duration{0, 0, 0, 0, -10 * time.Second, 0, 0, 0, 0} {
			c.advance(offsetOf(someTime + int64(wallError)))
			b := throttle("k", 4, 2, 1, 1)
			if e.Run(b, c.now()); !b.Calls[0].Limited {
				granted++
			}
		}
		if granted != 4 {
			t.Errorf("a burst of 4 granted %d", granted)
		}
	})
}

func TestClockRunsOnWhileTheWallClockIsBehind(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		var c clock
		c.advance(offsetOf(someTime))
		c.advance(offsetOf(someTime - int64(time.Hour)))
		time.Sleep(time.Minute)
		wantTime(t, &c, time.Minute)
		c.advance(offsetOf(someTime + int64(time.Hour)))
		wantTime(t, &c, time.Hour)
	})
}

func TestFollowerKeepsTheLeadersTime(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		var c clock
		c.follow(someTime)
		time.Sleep(20 * time.Second)
		wantTime(t, &c, 20*time.Second)

		c.follow(someTime + int64(time.Second)) // an entry that is applied late
		wantTime(t, &c, 20*time.Second-20*time.Second/maxDrift)

		c.follow(someTime + int64(time.Minute))
		wantTime(t, &c, time.Minute)
	})
}

func TestNewLeaderDiscountsWhatItMayHaveGainedUnheard(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		var c clock
		c.follow(someTime)
		time.Sleep(104 * time.Second) // which are 100 s on the other nodes
		c.discount()
		c.advance(offsetOf(someTime + int64(100*time.Second)))
		wantTime(t, &c, 100*time.Second)
	})
}

func TestFollowerWithAFastCrystalGainsNothing(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		var c clock
		for second := range int64(3601) {
			time.Sleep(time.Second + 40*time.Millisecond)
			c.follow(someTime + second*int64(time.Second))
		}
		wantTime(t, &c, time.Hour)
	})
}
