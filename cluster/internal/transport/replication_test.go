package transport

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
	"throttled/persistence"
)

type fixedState struct{ term, last uint64 }

func (s fixedState) CurrentTerm() uint64  { return s.term }
func (s fixedState) AppliedIndex() uint64 { return 0 }
func (s fixedState) LastIndex() uint64    { return s.last }

func TestRequestIsBoundedByBytes(t *testing.T) {
	for name, c := range map[string]struct {
		entries, size int
		termNow       uint64
		want          int
	}{
		"all of many small entries":    {10_000, 50, 1, 10_000},
		"as many small ones as fit":    {20_000, 0, 1, maxAppendBytes / persistence.EntryOverhead},
		"as many large ones as fit":    {10, 1 << 20, 1, 3},
		"one that is over the bound":   {3, maxAppendBytes + 1, 1, 1},
		"none from a later term's log": {10, 50, 2, 1},
	} {
		logs, data := raft.NewInmemStore(), make([]byte, c.size)
		for index := range uint64(c.entries) {
			_ = logs.StoreLog(&raft.Log{Index: index + 1, Term: 1, Data: data})
		}
		request := &raft.AppendEntriesRequest{Term: 1, Entries: []*raft.Log{{Index: 1, Term: 1, Data: data}}}
		fillRequest(request, logs, fixedState{c.termNow, uint64(c.entries)})
		if got := len(request.Entries); got != c.want || request.Entries[got-1].Index != uint64(got) {
			t.Errorf("%s: the request has %d entries and ends at %d, want %d", name, got, request.Entries[got-1].Index, c.want)
		}
	}
}

func TestProgressCountsOnlyInItsTerm(t *testing.T) {
	var p followerProgress
	p.acknowledged("a", 1, 10)
	p.acknowledged("b", 2, 5)
	p.acknowledged("b", 1, 10)
	if p.holds("a", 2, 10) || p.holds("b", 2, 6) || !p.holds("b", 2, 5) {
		t.Errorf("in term %d the followers hold %v", p.term, p.matched)
	}
}

func TestLateHeartbeatCountsOnlyWhileTheFollowerIsAlive(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		var h heartbeats
		var sent atomic.Int64
		stuck := func() error {
			sent.Add(1)
			time.Sleep(3 * time.Second)
			return os.ErrDeadlineExceeded
		}
		for range 5 {
			if err := h.send("busy", stuck, func() bool { return true }); err != nil {
				t.Fatal(err)
			}
		}
		if sent.Load() != 1 || clock.Uptime() != 5*heartbeatWait {
			t.Errorf("%d heartbeats were sent in %v", sent.Load(), clock.Uptime())
		}
		if err := h.send("busy", stuck, func() bool { return false }); err == nil {
			t.Error("a silent follower was reported as having answered")
		}
	})
}
