package resp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/resp/internal/socket"
	"throttled/service"
)

const testTimeout = 30 * time.Second

// gated stalls a batch that has the key "slow" until it is let go.
// A call on the key "lasting" waits for a commit, which happens when it is let go.
type gated struct {
	stopped
	// stalled is told the size of that batch.
	stalled chan int
	letGo   chan struct{}
}

func (g gated) Run(b *call.Batch) {
	for i := range b.Calls {
		if string(b.Calls[i].Clauses[0].Key) == "slow" {
			g.stalled <- len(b.Calls)
			<-g.letGo
			break
		}
	}
	g.stopped.Run(b)
	b.Delay = call.ForLeader
	hasPending := false
	for i := range b.Calls {
		c := &b.Calls[i]
		c.Pending = string(c.Clauses[0].Key) == "lasting"
		hasPending = hasPending || c.Pending
	}
	if hasPending {
		b.AwaitCommit()
		g.stalled <- len(b.Calls)
		<-g.letGo
	}
}

func oneLoop(t *testing.T, idleTime, slowBatchTime time.Duration) (*Server, gated) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New(engine.Options{})
	t.Cleanup(e.Close)
	runner := gated{stopped{e}, make(chan int, 1000), make(chan struct{})}
	s := Serve(listener, Options{Service: service.New(service.Options{Runner: runner}), Stats: e.Stats, MaxClients: 1000, Logger: slog.New(slog.DiscardHandler)})
	s.mutex.Lock() // which each connection takes before it looks
	s.loops.all = []*eventLoop{{server: s, idleTime: idleTime, slowBatchTime: slowBatchTime}}
	s.mutex.Unlock()
	t.Cleanup(func() {
		if !s.isClosing() {
			s.Shutdown(t.Context())
		}
	})
	return s, runner
}

// counter is a client that checks each reply against its own count of grants.
type counter struct {
	*net.TCPConn
	t        *testing.T
	key      string
	in       *bufio.Reader
	answered int
}

const quota = 1_000_000_000

// joined returns a client that the event loop has taken.
func joined(t *testing.T, s *Server, key string) *counter {
	tcp, err := net.Dial("tcp", s.listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tcp.Close() })
	_ = tcp.SetDeadline(time.Now().Add(testTimeout))
	c := &counter{TCPConn: tcp.(*net.TCPConn), t: t, key: key, in: bufio.NewReader(tcp)}
	c.rejoin(s)
	return c
}

func (c *counter) rejoin(s *Server) {
	for !c.inLoop(s) {
		c.take()
		c.granted()
	}
}

func (c *counter) inLoop(s *Server) bool { return c.asLoopClient(s) != nil }

func (c *counter) asLoopClient(s *Server) *loopClient {
	l := s.loops.all[0]
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, client := range l.clients {
		if client.conn.socket.RemoteAddr().String() == c.LocalAddr().String() {
			return client
		}
	}
	return nil
}

func (c *counter) say(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
}

func (c *counter) hear(want string) {
	c.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.in, got); err != nil || string(got) != want {
		c.t.Fatalf("got %q (%v), want %q", got, err, want)
	}
}

func (c *counter) call() string {
	return fmt.Sprintf("CL.TAKE %s fixed-window %d 1h\r\n", c.key, quota)
}
func (c *counter) take() { c.say(c.call()) }

func (c *counter) granted() {
	c.t.Helper()
	c.answered++
	c.hear(fmt.Sprintf("*6\r\n:0\r\n:%d\r\n:%d\r\n:0\r\n:3600000\r\n:0\r\n", quota, quota-c.answered))
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(100 * time.Microsecond) {
		if time.Since(start) > testTimeout {
			t.Fatal("never:", what)
		}
	}
}

func TestAClientLeavesItsEventLoopForAnythingElseAndComesBack(t *testing.T) {
	s, _ := oneLoop(t, time.Minute, time.Minute)
	c := joined(t, s, "k")
	for _, other := range []struct{ command, reply string }{
		{"PING\r\n", "+PONG\r\n"},
		{"ECHO \"a b\"\r\n", "$3\r\na b\r\n"},
		{"nonsense\r\n", "-ERR unknown command 'nonsense'\r\n"},
		{"CL.TAKE i fixed-window 1 1h ID x\r\n", "*6\r\n:0\r\n:1\r\n:0\r\n:0\r\n:3600000\r\n:0\r\n"},
		{"MULTI\r\nEXEC\r\n", "+OK\r\n*0\r\n"},
		{"CL.TAKE w fixed-window 1 1h WAIT 1s\r\n", "*6\r\n:0\r\n:1\r\n:0\r\n:0\r\n:3600000\r\n:0\r\n"},
	} {
		c.rejoin(s)
		c.say(c.call() + other.command + c.call())
		c.granted()
		c.hear(other.reply)
		c.granted()
		if c.inLoop(s) {
			t.Errorf("the event loop served %q", other.command)
		}
	}
}

func TestABatchThatWaitsHoldsUpNobodyElse(t *testing.T) {
	s, runner := oneLoop(t, time.Minute, slowBatchTime)
	slow, other := joined(t, s, "a"), joined(t, s, "b")
	slow.say("CL.RELEASE slow x\r\n")
	<-runner.stalled
	slow.take()
	other.take()
	other.granted()
	close(runner.letGo)
	slow.hear(":0\r\n")
	slow.granted()
	if slow.inLoop(s) {
		t.Error("the client that waited is still in the event loop")
	}
}

func TestACommitHoldsUpNeitherOtherClientsNorEarlierCalls(t *testing.T) {
	s, runner := oneLoop(t, time.Minute, time.Hour)
	slow, sharing, later := joined(t, s, "a"), joined(t, s, "b"), joined(t, s, "c")
	s.loops.all[0].mutex.Lock() // This keeps the loop from reading until both have sent.
	slow.say(slow.call() + "CL.RELEASE lasting x\r\n" + slow.call())
	sharing.take()
	s.loops.all[0].mutex.Unlock()
	<-runner.stalled
	slow.granted()
	sharing.granted()
	later.take()
	later.granted()
	close(runner.letGo)
	slow.hear(":0\r\n")
	slow.granted()
}

func TestAPipelineGetsTheRepliesBeforeATransactionThatWaitsForACommit(t *testing.T) {
	s, runner := oneLoop(t, time.Minute, time.Hour)
	c := joined(t, s, "a")
	c.say("PING\r\n" + c.call() + "MULTI\r\nCL.RELEASE lasting x\r\nEXEC\r\n" + c.call())
	<-runner.stalled
	c.hear("+PONG\r\n")
	c.granted()
	close(runner.letGo)
	c.hear("+OK\r\n+QUEUED\r\n*1\r\n:0\r\n")
	c.granted()
}

// In an outage a call's two seconds begin when it is read, so an event loop must not read a few at a time.
func TestAfterABatchThatWaitsTheNextTakesAllCalls(t *testing.T) {
	s, runner := oneLoop(t, time.Minute, slowBatchTime)
	defer close(runner.letGo)
	var clients []*counter
	for i := range 2 * socket.MaxReady {
		clients = append(clients, joined(t, s, fmt.Sprint(i)))
	}
	for _, c := range clients {
		c.rejoin(s) // A slow batch may have put the client out of the loop.
	}
	clients[0].say("CL.RELEASE slow x\r\n")
	<-runner.stalled
	s.loops.all[0].mutex.Lock() // so that nothing is read until all is sent
	for _, c := range clients[1:] {
		c.say("CL.RELEASE slow x\r\n")
	}
	s.loops.all[0].mutex.Unlock()
	for largest := 0; largest <= socket.MaxReady; {
		select {
		case largest = <-runner.stalled:
		case <-time.After(testTimeout):
			t.Fatal("the calls were read in small batches")
		}
	}
}

func TestAClientThatDoesNotReadLeavesItsEventLoopAndLosesNoReply(t *testing.T) {
	s, _ := oneLoop(t, time.Minute, time.Minute)
	deaf, other := joined(t, s, "a"), joined(t, s, "b")
	_ = unix.SetsockoptInt(int(deaf.asLoopClient(s).descriptor), unix.SOL_SOCKET, unix.SO_SNDBUF, 1)
	_ = deaf.SetReadBuffer(32 << 10)
	sent := 0
	for ; deaf.inLoop(s); sent += s.loops.maxCommands {
		before := s.service.Counters.Commands.Load()
		deaf.say(strings.Repeat(deaf.call(), s.loops.maxCommands))
		eventually(t, "read", func() bool { return s.service.Counters.Commands.Load() > before }) // or the calls would make a pipeline
	}
	other.take()
	other.granted()
	for range sent {
		deaf.granted()
	}
}

func TestAnEventLoopLetsGo(t *testing.T) {
	t.Run("of a client that waited for a commit beside a quick one", func(t *testing.T) {
		s, runner := oneLoop(t, time.Minute, time.Minute)
		quick, c := joined(t, s, "quick"), joined(t, s, "k")
		c.say("CL.RELEASE lasting x\r\n")
		eventually(t, "given back", func() bool { return !c.inLoop(s) })
		close(runner.letGo)
		c.hear(":0\r\n")
		if !quick.inLoop(s) {
			t.Error("the quick client has left too")
		}
	})
	t.Run("of a client that hangs up", func(t *testing.T) {
		s, _ := oneLoop(t, time.Minute, time.Minute)
		c := joined(t, s, "k")
		c.take()
		_ = c.CloseWrite()
		c.granted()
		c.awaitEnd()
	})
	t.Run("when it is idle", func(t *testing.T) {
		s, _ := oneLoop(t, loopIdleTime, time.Minute)
		c := joined(t, s, "k")
		eventually(t, "given back", func() bool { return !c.inLoop(s) })
		c.rejoin(s)
	})
	t.Run("at shutdown", func(t *testing.T) {
		s, _ := oneLoop(t, loopIdleTime, time.Minute)
		c := joined(t, s, "k")
		s.Shutdown(t.Context())
		c.awaitEnd()
	})
}

func (c *counter) awaitEnd() {
	c.t.Helper()
	if _, err := c.in.ReadByte(); !errors.Is(err, io.EOF) {
		c.t.Errorf("got %v, want the end of the stream", err)
	}
}

func TestClientKillEndsAClientInAnEventLoop(t *testing.T) {
	s, _ := oneLoop(t, time.Minute, time.Minute)
	victim, operator := joined(t, s, "a"), joined(t, s, "b")
	operator.say("CLIENT KILL " + victim.LocalAddr().String() + "\r\n")
	operator.hear("+OK\r\n")
	victim.awaitEnd()
	eventually(t, "unregistered", func() bool { return s.service.Counters.Clients.Load() == 1 })
	operator.take()
	operator.granted()
}
