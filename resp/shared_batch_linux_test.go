package resp

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"throttled/engine"
	"throttled/resp/internal/budget"
	"throttled/resp/internal/loopback"
	"throttled/resp/internal/socket"
)

// pairedClient is one client of two servers, of which only the first has it in an event loop.
type pairedClient struct {
	looped, alone *conn
	got, want     recorder
	near, far     socket.Descriptor
	unsent        []byte
}

func newPairedClient(t *testing.T, tcp *net.TCPConn, looped, alone *Server) *pairedClient {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) })
	p := &pairedClient{looped: newConn(looped, tcp), alone: newConn(alone, tcp), near: socket.Descriptor(ends[0]), far: socket.Descriptor(ends[1])}
	p.looped.stream, p.alone.stream = &p.got, &p.want
	return p
}

// idleLoop returns an event loop that is not running, so that a test can drive a batch of it.
func idleLoop(t *testing.T, s *Server) *eventLoop {
	poller, err := socket.NewPoller()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(poller.Close)
	return &eventLoop{server: s, poller: poller, slowBatchTime: time.Hour}
}

func readQueued(fd socket.Descriptor) []byte {
	buffer := make([]byte, budget.FreeShare)
	return buffer[:fd.TryRead(buffer)]
}

// playBatch has each client send a few more bytes, and returns how many of them the event loop served.
func playBatch(random *rand.Rand, shared *sharedBatch, clients []*pairedClient, frames *[][]byte) (served int) {
	var ready []*loopClient
	var joined, others []*pairedClient
	loops := &shared.loop.server.loops
	sent := map[*pairedClient][]byte{}
	for _, p := range clients {
		count := min(len(*frames), 1+random.IntN(1+random.IntN([]int{10, 10, 10, loops.maxCommands + 2}[random.IntN(4)])))
		input := slices.Concat(p.unsent, slices.Concat((*frames)[:count]...))
		*frames, p.unsent = (*frames)[count:], nil
		if random.IntN(10) == 0 {
			cut := random.IntN(len(input) + 1)
			input, p.unsent = input[:cut], input[cut:]
		}
		sent[p] = input
		if len(input) == 0 || len(input) > loops.maxBytes || p.looped.done || p.looped.tx.open || !p.looped.input.Drained() {
			others = append(others, p)
			continue
		}
		p.far.TryWrite(input)
		ready, joined = append(ready, newLoopClient(p.looped, p.near)), append(joined, p)
	}
	shared.gather(ready)
	shared.finish()
	// The other server gets the same commands in the same order: first all that the event loop took, and then the rest.
	for _, p := range joined {
		taken := len(sent[p]) - len(p.looped.input.Unparsed())
		feedAll(p.alone, sent[p][:taken])
		sent[p] = sent[p][taken:]
		p.got.replies.Write(readQueued(p.far))
	}
	for i, p := range joined {
		select {
		case <-ready[i].returned:
			p.looped.received(0)
		default:
			served++
		}
		feedAll(p.alone, sent[p])
	}
	for _, p := range others {
		feedAll(p.looped, sent[p])
		feedAll(p.alone, sent[p])
	}
	return served
}

func TestAnEventLoopAnswersAsEachConnectionWould(t *testing.T) {
	tcp, _ := loopback.Pair(t)
	served := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		first, second := engine.New(engine.Options{}), engine.New(engine.Options{})
		looped, alone := stoppedServer(t, first), stoppedServer(t, second)
		var clients []*pairedClient
		for range 4 {
			clients = append(clients, newPairedClient(t, tcp, looped, alone))
		}
		feedAll(clients[0].looped, []byte("HELLO 3\r\n"))
		feedAll(clients[0].alone, []byte("HELLO 3\r\n"))
		shared := newSharedBatch(idleLoop(t, looped))
		for frames := framesOf(repetitiveChoices(random, 200)); len(frames) > 0; {
			served += playBatch(random, shared, clients, &frames)
		}
		for i, p := range clients {
			if got, want := p.got.replies.String(), p.want.replies.String(); got != want {
				t.Fatalf("seed %d: in an event loop, client %d got\n%q\nand alone\n%q", seed, i, got, want)
			}
		}
		if got, want := looped.service.Counters.Commands.Load(), alone.service.Counters.Commands.Load(); got != want {
			t.Errorf("seed %d: %d commands were counted, want %d", seed, got, want)
		}
		first.Close()
		second.Close()
	}
	if served < 1000 {
		t.Errorf("the event loop served only %d reads", served)
	}
}
