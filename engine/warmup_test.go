package engine_test

import (
	"fmt"
	"testing"
)

var buckets = []string{"token-bucket", "leaky-bucket"}

// offer makes a call at each interval for a length of time, and counts the grants.
func (n *node) offer(line string, interval, length int64) (grants int64) {
	n.t.Helper()
	for end := n.now + length; n.now < end; n.now += interval {
		grants += int64(n.granted(1, "%s", line))
	}
	return grants
}

func expectBetween(t testing.TB, what string, got, least, most int64) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s is %d, not from %d to %d", what, got, least, most)
	}
}

func TestFullDemandWarmsInTheGivenTime(t *testing.T) {
	t.Parallel()
	eachOf(t, buckets, func(t *testing.T, bucket string) {
		n := newNode(t)
		line := "TAKE k " + bucket + " 90 1s WARMUP 10s"
		if bucket == "token-bucket" {
			line += " BURST 3"
		}
		// The second time round shows that 10 s of rest made it cold again.
		for range 2 {
			for elapsed := range int64(10) {
				expectBetween(t, fmt.Sprint("the rate in second ", elapsed), n.offer(line, ms, second), 28+6*elapsed, 37+6*elapsed)
			}
			expectBetween(t, "the warm rate", n.offer(line, ms, second), 83, 91) // a leaky bucket waits for the next call
			n.now += 10 * second
			n.expect("0", "EXISTS k")
		}
	})
}

func TestQueueWarmsItsBucket(t *testing.T) {
	t.Parallel()
	eachOf(t, buckets, func(t *testing.T, bucket string) {
		n := newNode(t)
		goneBy := make([]int64, 13)
		for range 1000 {
			if d := n.decide("TAKE k %s 90 1s WARMUP 10s RESERVE 12s", bucket); !d.Limited {
				goneBy[(d.Wait+second-1)/second]++
			}
		}
		expectBetween(t, "the first second's rate", goneBy[1], 28, 37)
		expectBetween(t, "the rate once warm", goneBy[12], 89, 91)
	})
}

func TestOnlyDemandAboveAThirdWarms(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	const trickled, denied = "trickled token-bucket 30 1s WARMUP 5s", "denied token-bucket 30 1s WARMUP 5s"
	expectBetween(t, "the grants of a trickle", n.offer("TAKE "+trickled, 101*ms, 101*second), 1000, 1000)
	n.expectRemaining(10, trickled)

	expectBetween(t, "the grants of a cost over BURST", n.offer("TAKE "+denied+" COST 31", 100*ms, 5*second), 0, 0)
	n.expectRemaining(30, denied)

	n.offer("PEEK "+trickled, 10*ms, 5*second)
	n.expectRemaining(10, trickled)
}

func TestSteadyDemandUnderTheRateEndsUpAdmitted(t *testing.T) {
	t.Parallel()
	eachOf(t, buckets, func(t *testing.T, bucket string) {
		n := newNode(t)
		line := "TAKE k " + bucket + " 10 1s WARMUP 500ms"
		n.offer(line, 120*ms, 1200*ms)
		expectBetween(t, "the grants of a call every 120 ms", n.offer(line, 120*ms, 12*second), 100, 100)

		eachSeed(t, 40, func(t *testing.T, d dice) {
			n := newNode(t)
			count, cost := d.magnitude(3, 100_000), 1+d.Int64N(3)
			interval := cost*second/count + 1
			interval += d.Int64N(pick(d, interval/50, 4*interval))
			warmup := max(ms, interval*(2+d.Int64N(50)))
			line := fmt.Sprintf("TAKE k %s %d 1s WARMUP %s COST %d", bucket, count+2*cost, duration(warmup), cost)
			n.offer(line, interval, warmup+10*interval)
			expectBetween(t, "the grants of "+line+" every "+duration(interval), n.offer(line, interval, 100*interval), 100, 100)
		})
	})
}
