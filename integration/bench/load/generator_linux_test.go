package load

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/redcon"

	"throttled/integration/harness"
)

// serve answers PING, and hands any other command's first argument to answer.
func serve(t *testing.T, answer func(conn redcon.Conn, key string)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		_ = redcon.Serve(listener, func(conn redcon.Conn, cmd redcon.Command) {
			if len(cmd.Args) == 1 {
				conn.WriteString("PONG")
			} else {
				answer(conn, string(cmd.Args[1]))
			}
		}, nil, nil)
	}()
	return listener.Addr().String()
}

func send(t *testing.T, addr string, shape Shape, options Options, calls int) (Result, error) {
	g, err := DialEpoll(addr, shape, options)
	harness.Check(t, err)
	defer g.Close()
	return g.Run(t.Context(), calls)
}

var oneAtATime = Shape{Script: Script{Call: Command(1, "X", Key), Denial: ":1"}, Keys: Keys{Count: 1}, Connections: 1, Depth: 1}

func TestEachKeyArrivesOnceThoughWritesAreCutShort(t *testing.T) {
	var seen sync.Map
	addr := serve(t, func(conn redcon.Conn, key string) {
		if _, again := seen.LoadOrStore(key, true); again {
			conn.WriteError("ERR twice: " + key)
		} else {
			conn.WriteInt(int(key[7]) % 2)
		}
	})
	// A batch of 10 MB is more than a socket takes at once.
	script := Script{Call: Command(1, "X", Key, strings.Repeat("x", 100_000)), Denial: ":1"}
	result, err := send(t, addr, Shape{Script: script, Keys: Keys{600, Sequential}, Connections: 3, Depth: 100}, Options{}, 600)
	if err != nil || result.Calls != 600 || result.Denied != 300 {
		t.Errorf("%d calls, %d denied, %v; want 600 and 300", result.Calls, result.Denied, err)
	}
}

func TestAnErrorReplyEndsTheRun(t *testing.T) {
	addr := serve(t, func(conn redcon.Conn, _ string) { conn.WriteError("TRYAGAIN no leader") })
	if _, err := send(t, addr, oneAtATime, Options{}, 10); err == nil || !strings.Contains(err.Error(), "TRYAGAIN no leader") {
		t.Errorf("got %v", err)
	}
}

func TestAStallCountsAgainstEveryCallDueInIt(t *testing.T) {
	var stalled atomic.Bool
	addr := serve(t, func(conn redcon.Conn, _ string) {
		if !stalled.Swap(true) {
			time.Sleep(100 * time.Millisecond)
		}
		conn.WriteInt(0)
	})
	// All are due within the first 50 ms.
	result, err := send(t, addr, oneAtATime, Options{Rate: 1000}, 50)
	harness.Check(t, err)
	if got := result.Latency(50); got < 50*time.Millisecond {
		t.Errorf("the median is %v", got)
	}
}
