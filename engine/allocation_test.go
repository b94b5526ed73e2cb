//go:build !race

package engine_test

import (
	"strings"
	"testing"
)

// The race detector makes a sync.Pool forget, and other tests allocate, so this one runs alone and without it.
func TestCallsAllocateNothing(t *testing.T) {
	calls := []string{
		"THROTTLE k 99 1000 1",
		"TAKE k token-bucket 1000 1s WARMUP 1s RESERVE 1s",
		"TAKE k token-bucket 1 1h PENALTY 5ms",
		"TAKE k fixed-window 1000 day TZ Europe/Berlin AND j fixed-window 9 second",
		"TAKE k fixed-window 1000 1h ID t",
		"TAKE k concurrency 9 1s LEASE a ID t;RENEW k a;RELEASE k a",
		"TAKE ruled:1;TAKE k RULE ruled:plan",
		"TAKE k sliding-log 9999 1s;ADJUST k sliding-log 9999 1s BY -1 AGE 100ms;PEEK k sliding-log 9999 1s COST 9999",
	}
	for _, algorithm := range algorithms {
		calls = append(calls, "TAKE k "+algorithm+" 1000000 1s LEASE a;TAKE denied "+algorithm+" 1 1h COST 2 LEASE a")
	}
	for _, lines := range calls {
		n, b := newNode(t), batchOf(strings.Split(lines, ";")...)
		n.expect("OK", "SET ruled:* token-bucket 1000 1s AND sliding-counter 9999 1m ADAPT 10 20")
		n.expect("OK", "SET ruled:* sliding-window 5 1s SHADOW")
		n.expect("OK", "REPORT ruled:* 50")
		run := func() {
			for range 500 {
				n.now += ms
				n.run(b)
			}
		}
		// The average is rounded down, which forgives a table that grows once.
		if allocations := testing.AllocsPerRun(8, run); allocations > 2 || b.Calls[0].Err != nil {
			t.Errorf("%s: %v allocations in 500 batches, error %v", lines, allocations, b.Calls[0].Err)
		}
	}
}
