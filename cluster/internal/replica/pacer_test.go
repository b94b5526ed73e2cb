package replica

import (
	"testing"
	"time"
)

func TestSingleClientIsNeverDelayed(t *testing.T) {
	var p pacer
	for range 10 {
		if !p.complete(1) {
			t.Fatalf("the commit waits for %d batches", p.expected)
		}
		p.committed(1, 0, time.Millisecond)
	}
}

func TestCommitWaitsBrieflyForTheClientsThatWereJustAnswered(t *testing.T) {
	var p pacer
	p.committed(16, 16, 300*time.Microsecond)
	if p.complete(29) || !p.complete(30) || p.maxDelay != 600*time.Microsecond {
		t.Errorf("the commit waits up to %v for %d batches", p.maxDelay, p.expected)
	}
	if !p.worthWaking(1) || p.worthWaking(2) || !p.worthWaking(30) {
		t.Error("the committer should be woken by the first batch and by the last, and by none between")
	}
	p.committed(32, 0, time.Second)
	if p.maxDelay != maxCommitDelay {
		t.Errorf("after a slow commit the delay is up to %v", p.maxDelay)
	}
}

func TestDelaysThatGatherNobodyBecomeRare(t *testing.T) {
	var p pacer
	delays := 0
	for range 1000 { // Calls come at their own pace, so as many arrive during a commit as before it.
		p.waited = !p.complete(10)
		if p.waited {
			delays++
		}
		p.committed(10, 10, time.Millisecond)
	}
	if delays < 1000/(maxBackOff+1) || delays > 25 {
		t.Errorf("%d of 1000 commits were delayed", delays)
	}
}
