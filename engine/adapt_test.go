package engine_test

import (
	"fmt"
	"testing"

	"throttled/engine"
)

// A service that is full at 600 calls a second stands behind a limit of 2000, and reports its load.
func TestAdaptBringsAServiceIntoItsBandAndRecovers(t *testing.T) {
	t.Parallel()
	// A sliding window under overload admits in bursts, which a report each second cannot follow.
	eachOf(t, []string{"token-bucket", "leaky-bucket", "fixed-window", "sliding-log", "sliding-counter"}, func(t *testing.T, algorithm string) {
		const low, high, full = 60, 85, 2000
		n := newNode(t)
		n.expect("OK", "SET service %s %d 1s ADAPT %d %d", algorithm, full, low, high)
		// runSecond offers 2500 units, and returns how many got through and the load that they made.
		runSecond := func(capacity int64) (admitted, load int64) {
			admitted = 20 * n.offer("TAKE service COST 20 RESERVE 20ms", 8*ms, second)
			load = min(100, 100*admitted/capacity)
			n.expect("OK", "REPORT service %d", load)
			return admitted, load
		}
		if _, load := runSecond(600); load <= high {
			t.Fatalf("the service starts at a load of %d", load)
		}
		for elapsed := 1; elapsed < 40; elapsed++ {
			if _, load := runSecond(600); elapsed >= 25 {
				expectBetween(t, fmt.Sprint("the load in second ", elapsed), load, low, high)
			}
		}
		var admitted int64
		for elapsed := range 25 {
			if got, _ := runSecond(10_000); elapsed >= 15 {
				admitted += got
			}
		}
		expectBetween(t, "the rate with room to spare", admitted/10, full*9/10, full*101/100)
		n.expect("... | scale=1...", "INSPECT service")
	})
}

func TestAdaptStopsAtATenthAndAtOne(t *testing.T) {
	t.Parallel()
	for count, want := range map[int64]int64{0: 0, 1: 1, 5: 1, 15: 2, 1000: 100, engine.MaxCount: engine.MaxCount / 10} {
		n := newNode(t)
		n.expect("OK", "SET k token-bucket %d 1s ADAPT 10 20", count)
		for range 30 {
			n.now += second
			n.expect("OK", "REPORT k 100")
		}
		expectBetween(t, fmt.Sprint("the least of ", count), n.decide("PEEK k").Limit, want, want)
		// From there, silence brings it all the way back, and the record of the scale goes only then.
		last := want
		for range 50 {
			n.now += second
			n.sweep()
			limit := n.decide("PEEK k").Limit
			expectBetween(t, "a step back up", limit, last, last+last/5+2)
			last = limit
		}
		if last != count || n.Memory() != 0 {
			t.Fatalf("a count of %d came back to %d, with %d bytes in use", count, last, n.Memory())
		}
	}
}
