package resp

import (
	"testing"
	"testing/synctest"

	"throttled/engine"
)

func TestListingsHoldUpOnlyOtherListings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queues := newHeavyQueues()
		connected := func() bool { return false }
		// try reports whether a call is run.
		try := func(op engine.Op, hasHungUp func() bool, work func()) (ran bool) {
			var b engine.Batch
			call := b.Add(op)
			queues.run(t.Context(), &b, hasHungUp, func(*engine.Batch) {
				ran = true
				work()
			})
			if ran == (call.Err == errBusy) {
				t.Errorf("ran is %t, and the error is %v", ran, call.Err)
			}
			return ran
		}
		if !try(engine.OpKeys, func() bool { return true }, func() {}) {
			t.Error("a client that has only closed its own end is not served by an idle server")
		}

		finish := make(chan struct{})
		for range maxHeavyBatches {
			go try(engine.OpScan, connected, func() { <-finish })
		}
		synctest.Wait()
		for op, want := range map[engine.Op]bool{
			engine.OpInspect: true, engine.OpTop: true, engine.OpRuleLoad: true, engine.OpFlush: true,
			engine.OpScan: false, engine.OpKeys: false, engine.OpRuleList: false,
		} {
			if got := try(op, connected, func() {}); got != want {
				t.Errorf("beside the listings, operation %d: ran is %t", op, got)
			}
		}

		hasLeft := false
		go try(engine.OpScan, func() bool { return hasLeft }, func() { t.Error("a listing is run for a client that left while it queued") })
		synctest.Wait()
		hasLeft = true
		close(finish)
		synctest.Wait()
	})
}
