//go:build unix

package failover

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"throttled/integration/harness"
)

const (
	loadKeys    = 4
	loadCallers = 6
	loadDepth   = 8
)

// load is callers that take from a few windows which never reset. A grant's
// remaining is thus a serial number: one that comes twice, or that the cluster
// later offers again, is quota handed out twice.
type load struct {
	t       *testing.T
	stopped atomic.Bool
	running sync.WaitGroup
	grants  atomic.Int64

	mutex sync.Mutex
	keys  [loadKeys]keyLedger
	// failures counts error replies by their prefix, and calls that lost their connection as "lost".
	failures map[string]int
}

type keyLedger struct {
	serials []int64
	// inDoubt is the calls that may have been charged without a grant being seen.
	inDoubt int64
}

// Each key has a count of its own, so a reply says which key it is for.
func loadCount(key int) int64 { return 1_000_000_000 + int64(key) }

func loadCall(command string, key int) []string {
	return []string{command, "load:" + strconv.Itoa(key), "fixed-window", strconv.FormatInt(loadCount(key), 10), "30d"}
}

// startLoad spreads callers over nodes. One that loses its connection moves to the next.
func startLoad(t *testing.T, nodes ...*harness.Server) *load {
	l := &load{t: t, failures: map[string]int{}}
	for caller := range loadCallers {
		l.running.Go(func() {
			for turn := caller; !l.stopped.Load(); turn++ {
				if conn, err := nodes[turn%len(nodes)].Dial(); err == nil {
					l.call(conn, caller)
					conn.Close()
				}
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
	t.Cleanup(l.stop)
	l.progress()
	return l
}

func (l *load) call(conn *harness.Conn, caller int) {
	var latest [loadKeys]int64
	var keys [loadDepth]int
	var calls [loadDepth][]string
	for round := 0; !l.stopped.Load(); round++ {
		for i := range calls {
			keys[i] = (caller + round + i*i/2) % loadKeys
			calls[i] = loadCall("CL.TAKE", keys[i])
		}
		replies, err := conn.Pipeline(calls[:]...)
		l.mutex.Lock()
		for i, key := range keys {
			if i < len(replies) {
				l.record(key, replies[i], &latest[key])
			} else {
				l.failures["lost"]++
				l.keys[key].inDoubt++
			}
		}
		l.mutex.Unlock()
		if err != nil {
			return
		}
		time.Sleep(time.Millisecond) // other tests share the machine
	}
}

func (l *load) record(key int, reply harness.Reply, latest *int64) {
	switch numbers := reply.Ints(); {
	case reply.IsError("TRYAGAIN"):
		l.failures["TRYAGAIN"]++
	case reply.IsError("UNCERTAIN"):
		l.failures["UNCERTAIN"]++
		l.keys[key].inDoubt++
	case len(numbers) != 6 || numbers[0] != 0 || numbers[1] != loadCount(key):
		l.failures["wrong"]++
		if l.failures["wrong"] == 1 {
			l.t.Errorf("key %d got the reply %v", key, reply)
		}
	default:
		serial := numbers[1] - numbers[2]
		if serial <= *latest {
			l.t.Errorf("key %d: one connection got grant %d after %d", key, serial, *latest)
		}
		*latest = serial
		l.keys[key].serials = append(l.keys[key].serials, serial)
		l.grants.Add(1)
	}
}

// progress waits for more grants than can be in flight.
func (l *load) progress() {
	l.t.Helper()
	goal := l.grants.Load() + 8*loadCallers*loadDepth
	harness.Eventually(l.t, func() error {
		if got := l.grants.Load(); got < goal {
			return fmt.Errorf("the load has had %d grants, want %d", got, goal)
		}
		return nil
	})
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}

// verify ends the load, and checks its grants against what s says has been used.
func (l *load) verify(s *harness.Server) {
	t := l.t
	t.Helper()
	l.stop()
	harness.Check(t, s.WaitReady())
	c := s.Client(t)
	for key, ledger := range l.keys {
		used := loadCount(key) - c.ExpectArgs(loadCall("CL.PEEK", key), "0 ...").Ints()[2]
		serials := slices.Sorted(slices.Values(ledger.serials))
		granted, last := int64(len(serials)), serials[len(serials)-1]
		if repeats := len(serials) - len(slices.Compact(serials)); repeats > 0 {
			t.Errorf("key %d: %d grants were made twice", key, repeats)
		}
		if used < last {
			t.Errorf("key %d: grant %d was acknowledged, and only %d are remembered", key, last, used)
		}
		if used > granted+ledger.inDoubt {
			t.Errorf("key %d: %d were charged for %d grants and %d calls in doubt", key, used, granted, ledger.inDoubt)
		}
	}
	t.Logf("%d grants, failures %v", l.grants.Load(), l.failures)
}

// wantOnly ends the load, and checks that it saw no other kind of failure.
func (l *load) wantOnly(kinds ...string) {
	l.t.Helper()
	l.stop()
	for kind, count := range l.failures {
		if !slices.Contains(kinds, kind) {
			l.t.Errorf("%d calls failed: %s", count, kind)
		}
	}
}
