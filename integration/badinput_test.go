package integration

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"throttled/integration/harness"
)

// startWithBystander returns a server, and a check that another client's
// connection and state are unharmed.
func startWithBystander(t *testing.T) (*harness.Server, func()) {
	s := harness.InMemory(t)
	c := s.Client(t)
	c.Expect("CL.THROTTLE bystander 0 1 3600", "0 ...")
	return s, func() { t.Helper(); c.Expect("CL.THROTTLE bystander 0 1 3600", "1 ...") }
}

func TestBadFramesCloseOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	s, checkBystander := startWithBystander(t)
	for name, wire := range map[string]string{
		"count is no number":    "*x\r\n",
		"count is huge":         "*2147483647\r\n",
		"count overflows":       "*99999999999999999999\r\n",
		"count never ends":      "*" + strings.Repeat("1", 70<<10),
		"element is no string":  "*1\r\n:1\r\n",
		"nested array":          "*1\r\n*1\r\n$4\r\nPING\r\n",
		"length is negative":    "*1\r\n$-5\r\n",
		"length is empty":       "*1\r\n$\r\n\r\n",
		"length is near 2^63":   "*1\r\n$9223372036854775807\r\n",
		"length is over 16 MiB": "*2\r\n$4\r\nECHO\r\n$16777217\r\n",
		"string runs over":      "*1\r\n$4\r\nPINGPONG\r\n",
		"quote is left open":    "ECHO \"abc\r\n",
		"inline over 64 KiB":    strings.Repeat("a", 70<<10),
	} {
		t.Run(name, func(t *testing.T) {
			c := s.Client(t)
			send(t, c, "PING\r\n"+wire)
			c.Next("PONG")
			c.Next("ERR ...")
			wantClosed(t, c)
		})
	}
	// Closing the connection is allowed for these; going silent is not.
	for _, wire := range []string{"$9223372036854775807 x\r\n", "$-1 \r\n", "\x00\xff\r\n"} {
		c := s.Client(t)
		send(t, c, wire)
		c.Next("ERR ...")
	}
	checkBystander()
}

func TestErrorsNameTheArgument(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	for command, want := range map[string]string{
		"CL.THROTTLE k x 1 1":                             "max_burst",
		"CL.THROTTLE k 1 0 1":                             "count",
		"CL.THROTTLE k 1 1 x":                             "period",
		"CL.THROTTLE k 1 1 1 -1":                          "quantity",
		"CL.TAKE k leaky-pail 1 1s":                       "leaky-pail",
		"CL.TAKE k token-bucket 100/s 1s":                 "100/s",
		"CL.TAKE k token-bucket 1 1M":                     "1M",
		"CL.TAKE k sliding-log 1 1s BURST 2":              "BURST",
		"CL.TAKE k fixed-window 1 day TZ Mars/Base":       "Mars/Base",
		"CL.TAKE k concurrency 1 1s":                      "LEASE",
		"CL.TAKE k token-bucket 1 1s WAIT 25h":            "WAIT",
		"CL.TAKE " + strings.Repeat("k", 16<<10+1):        "key",
		"CL.TAKE k ID " + strings.Repeat("t", 257):        "256",
		"CL.TAKE k" + strings.Repeat(" AND k COST 0", 16): "16",
		"SELECT 1": "database",
	} {
		wantText(t, c.Expect(command, "ERR ...").Text, want)
	}
	wantText(t, c.Call("EVAL", "local n = 1 return n", "0").Text, "CL.T")
	c.Expect("DBSIZE", "0")
}

func TestTransactionsAreBounded(t *testing.T) {
	t.Parallel()
	c := harness.InMemory(t).Client(t)
	for _, queued := range [][][]string{
		slices.Repeat([][]string{{"PING"}}, 100_001),
		slices.Repeat([][]string{{"ECHO", strings.Repeat("x", 1<<20)}}, 17),
	} {
		c.Expect("MULTI", "OK")
		c.Expect("CL.THROTTLE k 0 1 3600", "QUEUED")
		replies, err := c.Pipeline(queued...)
		harness.Check(t, err)
		if !slices.ContainsFunc(replies, func(r harness.Reply) bool { return r.IsError("ERR") }) {
			t.Errorf("all %d commands were queued", len(queued))
		}
		c.Expect("EXEC", "EXECABORT ...")
		c.Expect("DBSIZE", "0")
	}
}

// The bystander is served between any two bytes, so the pause could be of any
// length; one of a whole second shows that no short time-out cuts in.
func TestCommandSentAByteAtATime(t *testing.T) {
	t.Parallel()
	s, checkBystander := startWithBystander(t)
	c := s.Client(t)
	for i, b := range append(harness.AppendCommand(nil, "CL.THROTTLE", "k", "4", "1", "3600"), "ECHO \"a b\"\r\n"...) {
		send(t, c, string([]byte{b}))
		checkBystander()
		if i == 10 {
			time.Sleep(time.Second)
		}
	}
	c.Next("0 5 4 -1 3600")
	c.Next("a b")
}

func TestLongPipelineWrittenBeforeAnyRead(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		const calls = 100_000
		c := s.Client(t)
		wire := bytes.Repeat(harness.AppendCommand(nil, "CL.TAKE", "k", "fixed-window", strconv.Itoa(calls), "3650d"), calls)
		send(t, c, string(wire))
		s.Client(t).Expect("CL.THROTTLE other 0 1 3600", "0 ...")
		for i := range int64(calls) {
			reply, err := c.Receive()
			if got := reply.Ints(); err != nil || len(got) != 6 || got[0] != 0 || got[2] != calls-1-i {
				t.Fatalf("reply %d is %v, %v", i, reply, err)
			}
		}
	})
}

// floodUnread repeats wire on each of n connections and reads nothing, until
// the server stops reading or hangs up. It returns how much the server took.
func floodUnread(t *testing.T, s *harness.Server, n int, wire []byte, atMost int64) int64 {
	var taken atomic.Int64
	var writers sync.WaitGroup
	for range n {
		c := s.Client(t)
		c.Timeout = 500 * time.Millisecond
		writers.Go(func() {
			for taken.Load() < atMost {
				written, err := c.Write(wire)
				taken.Add(int64(written))
				if err != nil {
					return
				}
			}
		})
	}
	writers.Wait()
	return taken.Load()
}

func TestClientsThatNeverRead(t *testing.T) {
	t.Parallel()
	echo := harness.AppendCommand(nil, "ECHO", strings.Repeat("x", 64<<10))
	for _, flood := range []struct {
		name        string
		connections int
		wire        []byte
		boundMiB    int64
	}{
		{"one", 1, echo, 256},
		{"many", 40, echo, 1024},
		{"small commands with large replies", 1, bytes.Repeat([]byte("COMMAND DOCS\r\n"), 5000), 256},
		{"behind a waiter", 1, append([]byte("CL.TAKE w leaky-bucket 1 1h WAIT 24h\r\n"), echo...), 256},
	} {
		t.Run(flood.name, func(t *testing.T) {
			s, checkBystander := startWithBystander(t)
			bound := flood.boundMiB << 20
			if taken := floodUnread(t, s, flood.connections, flood.wire, bound); taken >= bound {
				t.Errorf("the server took %d MiB and was still reading", taken>>20)
			}
			checkBystander()
			if used, ok := usageOf(t, s); ok && used.peakBytes > bound {
				t.Errorf("the server grew to %d MiB", used.peakBytes>>20)
			}
		})
	}
}

func TestAnnouncedLengthsReserveNoMemory(t *testing.T) {
	t.Parallel()
	s, checkBystander := startWithBystander(t)
	for range 200 {
		c := s.Client(t)
		send(t, c, fmt.Sprintf("PING\r\n*2\r\n$4\r\nECHO\r\n$%d\r\nx", 15<<20))
		c.Next("PONG")
	}
	checkBystander()
	if used, ok := usageOf(t, s); ok && used.peakBytes > 256<<20 {
		t.Errorf("200 bytes of strings took %d MiB", used.peakBytes>>20)
	}
	c := s.Client(t)
	if large := strings.Repeat("x", 15<<20); c.Call("ECHO", large).Text != large {
		t.Error("the idle connections crowded out a real large command")
	}
}
