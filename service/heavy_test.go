package service

import (
	"testing"
	"testing/synctest"

	"throttled/engine/call"
)

func TestListingsHoldUpOnlyOtherListings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		queues := newHeavyQueues()
		connected := func() bool { return false }
		// try reports whether a call is run.
		try := func(op call.Op, hasHungUp func() bool, work func()) (ran bool) {
			var b call.Batch
			request := b.Add(op)
			queues.run(t.Context(), &b, hasHungUp, func(*call.Batch) {
				ran = true
				work()
			})
			if ran == (request.Err == errBusy) {
				t.Errorf("ran is %t, and the error is %v", ran, request.Err)
			}
			return ran
		}
		if !try(call.OpKeys, func() bool { return true }, func() {}) {
			t.Error("a client that has only closed its own end is not served by an idle server")
		}

		finish := make(chan struct{})
		for range maxHeavyBatches {
			go try(call.OpScan, connected, func() { <-finish })
		}
		synctest.Wait()
		for op, want := range map[call.Op]bool{
			call.OpInspect: true, call.OpTop: true, call.OpLoadRules: true, call.OpFlush: true,
			call.OpScan: false, call.OpKeys: false, call.OpListRules: false,
		} {
			if got := try(op, connected, func() {}); got != want {
				t.Errorf("beside the listings, operation %d: ran is %t", op, got)
			}
		}

		hasLeft := false
		go try(call.OpScan, func() bool { return hasLeft }, func() { t.Error("a listing is run for a client that left while it queued") })
		synctest.Wait()
		hasLeft = true
		close(finish)
		synctest.Wait()
	})
}
