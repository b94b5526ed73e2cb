package admission

import (
	"context"
	"errors"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// holder leaves as soon as it is evicted.
type holder struct {
	*Place
	wasEvicted bool
}

func acquire(p *Pool) *holder {
	h := new(holder)
	h.Place = p.Acquire(func() {
		h.wasEvicted = true
		h.Release()
	})
	return h
}

func TestAFullPoolEvictsInOrderAndAfterTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(4)
		proven, older, newer, idle := acquire(p), acquire(p), acquire(p), acquire(p)
		proven.EvictableAfterGrace()
		older.EvictableAfterGrace()
		time.Sleep(GracePeriod / 2)
		newer.EvictableAfterGrace()
		idle.EvictableNow()
		if !proven.Protect() {
			t.Error("a place was lost with nobody asking for one")
		}
		start := time.Now()
		for i, want := range []struct {
			victim *holder
			at     time.Duration
		}{{idle, 0}, {older, GracePeriod / 2}, {newer, GracePeriod}} {
			if acquire(p).Place == nil || !want.victim.wasEvicted || time.Since(start) != want.at {
				t.Fatalf("newcomer %d: evicted is %t after %v, want true after %v", i, want.victim.wasEvicted, time.Since(start), want.at)
			}
			if want.victim.Protect() {
				t.Error("a place that was lost can be protected")
			}
		}
		if acquire(p).Place != nil || proven.wasEvicted {
			t.Error("a protected place was taken")
		}
		proven.Release()
		proven.Release()
		if acquire(p).Place == nil || acquire(p).Place != nil {
			t.Error("one release must make exactly one place")
		}
	})
}

func TestAPlaceIsNotReusedUntilItsHolderHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewPool(2)
		var slow *Place
		slow = p.Acquire(func() { time.AfterFunc(time.Second, slow.Release) })
		other := acquire(p)
		other.EvictableNow()
		slow.EvictableNow()
		start := time.Now()
		if acquire(p).Place == nil || time.Since(start) != time.Second || other.wasEvicted {
			t.Errorf("the newcomer waited %v, and the other's eviction is %t", time.Since(start), other.wasEvicted)
		}
	})
}

func TestSharesLeaveDescriptorsForPeersAndDisk(t *testing.T) {
	demand := Demand{Clients: 10_000, Members: 3, Processors: 2, HTTP: true}
	for limit := minOpenFiles; limit < 12_000; limit++ {
		s, err := ShareDescriptors(limit, demand)
		spare := limit - s.Clients - s.Refusals - s.HTTP
		if err != nil || min(s.Clients, s.Refusals, s.HTTP) < 1 || s.Clients > demand.Clients || spare < min(128, limit*3/4) {
			t.Fatalf("a limit of %d gives %+v, %v", limit, s, err)
		}
	}
	if s, _ := ShareDescriptors(12_000, demand); s.Clients != demand.Clients || s.HTTP != maxHTTPConnections {
		t.Errorf("an ample limit gives %+v", s)
	}
	if _, err := ShareDescriptors(minOpenFiles-1, demand); err == nil {
		t.Error("a limit that is too low is accepted")
	}
}

// talkative always has more to say.
type talkative struct{ net.Conn }

func (talkative) Read(p []byte) (int, error)  { return len(p), nil }
func (talkative) Write(p []byte) (int, error) { return len(p), nil }

func TestHandshakesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := NewHandshakes()
		h.opening = NewTurns(1, maxHandshakeWait)
		begin := func() *PacedConn { return h.Pace(context.Background(), talkative{}) }
		wantRead := func(what string, c *PacedConn, want error, wait time.Duration) {
			t.Helper()
			start := time.Now()
			if _, err := c.Read(make([]byte, 100)); !errors.Is(err, want) || time.Since(start) != wait {
				t.Errorf("%s: %v after %v, want %v after %v", what, err, time.Since(start), want, wait)
			}
		}
		first, second := begin(), begin()
		wantRead("the first", first, nil, 0)
		wantRead("another, while the first computes", begin(), ErrHandshakeShed, maxHandshakeWait)
		_, _ = first.Write(nil)
		wantRead("another, while the first waits for its client", second, nil, 0)
		wantRead("the first, which does not queue with new ones again", first, nil, 0)
		second.EndHandshake()
		wantRead("a connection whose handshake is over", second, nil, 0)
		wantRead("a third", begin(), nil, 0)
	})
}

func TestFewHandshakesMayBeLarge(t *testing.T) {
	h := NewHandshakes()
	sendLarge := func() (*PacedConn, error) {
		c := h.Pace(t.Context(), talkative{})
		_, err := c.Read(make([]byte, largeHandshake+1))
		c.endTurn()
		return c, err
	}
	var last *PacedConn
	for range maxLargeHandshakes {
		var err error
		last, err = sendLarge()
		if err != nil {
			t.Fatal(err)
		}
	}
	if _, err := sendLarge(); !errors.Is(err, ErrHandshakeShed) {
		t.Errorf("one too many gets %v", err)
	}
	last.EndHandshake()
	if _, err := sendLarge(); err != nil {
		t.Errorf("after another has ended: %v", err)
	}
}
