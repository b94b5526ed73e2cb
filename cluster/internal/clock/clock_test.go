package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

const someTime = 1_800_000_000 * int64(time.Second)

func wantTime(t *testing.T, c *Clock, sinceSomeTime time.Duration) {
	t.Helper()
	if got := time.Duration(c.Now() - someTime); got != sinceSomeTime {
		t.Errorf("the clock is at %v, want %v", got, sinceSomeTime)
	}
}

func TestClockRunsOnWhileTheWallClockIsBehind(t *testing.T) {
	onSimulatedTime(t, func(t *testing.T) {
		var c Clock
		c.Advance(OffsetOf(someTime))
		c.Advance(OffsetOf(someTime - int64(time.Hour)))
		time.Sleep(time.Minute)
		wantTime(t, &c, time.Minute)
		c.Advance(OffsetOf(someTime + int64(time.Hour)))
		wantTime(t, &c, time.Hour)
	})
}

func TestFollowerKeepsTheLeadersTime(t *testing.T) {
	onSimulatedTime(t, func(t *testing.T) {
		var c Clock
		c.Follow(someTime)
		time.Sleep(20 * time.Second)
		wantTime(t, &c, 20*time.Second)

		c.Follow(someTime + int64(time.Second)) // an entry that is applied late
		wantTime(t, &c, 20*time.Second-20*time.Second/maxDrift)

		c.Follow(someTime + int64(time.Minute))
		wantTime(t, &c, time.Minute)
	})
}

func TestNewLeaderDiscountsWhatItMayHaveGainedUnheard(t *testing.T) {
	onSimulatedTime(t, func(t *testing.T) {
		var c Clock
		c.Follow(someTime)
		time.Sleep(104 * time.Second) // which are 100 s on the other nodes
		c.Discount()
		c.Advance(OffsetOf(someTime + int64(100*time.Second)))
		wantTime(t, &c, 100*time.Second)
	})
}

func TestFollowerWithAFastCrystalGainsNothing(t *testing.T) {
	onSimulatedTime(t, func(t *testing.T) {
		var c Clock
		for second := range int64(3601) {
			time.Sleep(time.Second + 40*time.Millisecond)
			c.Follow(someTime + second*int64(time.Second))
		}
		wantTime(t, &c, time.Hour)
	})
}

// onSimulatedTime stands in for clocktest.Run, which imports this package.
func onSimulatedTime(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		defer ResetUptime()()
		test(t)
	})
}
