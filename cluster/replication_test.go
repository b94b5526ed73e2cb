package cluster

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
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
		"as many small ones as fit":    {20_000, 0, 1, maxAppendBytes / entryOverhead},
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
	onFakeTime(t, func(t *testing.T) {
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
		if sent.Load() != 1 || uptime() != 5*heartbeatPatience {
			t.Errorf("%d heartbeats were sent in %v", sent.Load(), uptime())
		}
		if err := h.send("busy", stuck, func() bool { return false }); err == nil {
			t.Error("a silent follower was reported as having answered")
		}
	})
}

func TestConnectionIsPacedByProgress(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := &pacedConn{Conn: near, stall: new(timeouts).stall}
		const steps = 100
		go func() {
			for range steps {
				time.Sleep(2 * time.Second)
				_, _ = io.CopyN(io.Discard, far, writeStep)
			}
		}()
		if _, err := conn.Write(make([]byte, steps*writeStep)); err != nil {
			t.Fatalf("a slow but steady write failed after %v: %v", uptime(), err)
		}
		for _, most := range []time.Duration{8 * time.Second, 3 * time.Second} { // the first allows for what was written
			began := uptime()
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || uptime()-began > most {
				t.Errorf("a read from a silent peer gave %v after %v", err, uptime()-began)
			}
		}
		if _, err := conn.Write([]byte{0}); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a write that nobody reads gave %v", err)
		}
	})
}

func TestMemberKeepsUpByTimeAndNotByEntries(t *testing.T) {
	var h commitHistory
	if h.reached(1, 0) {
		t.Error("a member keeps up with a leader that was never seen")
	}
	for tenth := range 31 { // 10,000 entries a second
		h.record(time.Duration(tenth)*pollInterval, time.Second, uint64(tenth)*1000)
	}
	if since := 2 * time.Second; !h.reached(20_000, since) || h.reached(19_999, since) || len(h.samples) != 11 {
		t.Errorf("the history is %v", h.samples)
	}
}
