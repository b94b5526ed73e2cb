package resp

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"throttled/engine"
)

// pairedClient is one client of two servers, of which only the first has it in a lane.
type pairedClient struct {
	laned, alone *conn
	got, want    recorder
	near, far    int
	unsent       []byte
}

func newPairedClient(t *testing.T, socket *net.TCPConn, laned, alone *Server) *pairedClient {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) })
	p := &pairedClient{laned: newConn(laned, socket), alone: newConn(alone, socket), near: ends[0], far: ends[1]}
	p.laned.stream, p.alone.stream = &p.got, &p.want
	return p
}

func readQueued(fd int) []byte {
	buffer := make([]byte, freeShare)
	return buffer[:transfer(unix.SYS_RECVFROM, uintptr(fd), buffer)]
}

// playRound has each client send a few more bytes, and returns how many of them the lane served.
func playRound(random *rand.Rand, r *round, clients []*pairedClient, frames *[][]byte) (served int) {
	var ready []*seat
	var seated, others []*pairedClient
	sent := map[*pairedClient][]byte{}
	for _, p := range clients {
		count := min(len(*frames), 1+random.IntN(1+random.IntN([]int{10, 10, 10, laneDepth + 2}[random.IntN(4)])))
		wire := slices.Concat(p.unsent, slices.Concat((*frames)[:count]...))
		if *frames, p.unsent = (*frames)[count:], nil; random.IntN(10) == 0 {
			cut := random.IntN(len(wire) + 1)
			wire, p.unsent = wire[:cut], wire[cut:]
		}
		if sent[p] = wire; len(wire) == 0 || len(wire) > laneBytes || p.laned.done || p.laned.tx.open || !p.laned.frames.drained() {
			others = append(others, p)
			continue
		}
		transfer(unix.SYS_SENDTO, uintptr(p.far), wire)
		ready, seated = append(ready, &seat{conn: p.laned, fd: p.near, returned: make(chan struct{})}), append(seated, p)
	}
	r.gather(ready)
	r.finish()
	var returned []*pairedClient
	for i, p := range seated {
		select {
		case <-ready[i].returned:
			returned = append(returned, p)
		default:
			served++
			feedAll(p.alone, sent[p])
		}
		p.got.replies.Write(readQueued(p.far))
	}
	for _, p := range returned {
		p.laned.received(0)
		feedAll(p.alone, sent[p])
	}
	for _, p := range others {
		feedAll(p.laned, sent[p])
		feedAll(p.alone, sent[p])
	}
	return served
}

func TestALaneAnswersAsEachConnectionWould(t *testing.T) {
	socket, _ := tcpPair(t)
	served := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		first, second := engine.New(engine.Options{}), engine.New(engine.Options{})
		laned, alone := stoppedServer(t, first), stoppedServer(t, second)
		var clients []*pairedClient
		for range 4 {
			clients = append(clients, newPairedClient(t, socket, laned, alone))
		}
		feedAll(clients[0].laned, []byte("HELLO 3\r\n"))
		feedAll(clients[0].alone, []byte("HELLO 3\r\n"))
		r := newRound(laned, &lane{epoll: -1, patience: time.Hour})
		for frames := framesOf(repetitiveChoices(random, 200)); len(frames) > 0; {
			served += playRound(random, r, clients, &frames)
		}
		for i, p := range clients {
			if got, want := p.got.replies.String(), p.want.replies.String(); got != want {
				t.Fatalf("seed %d: in a lane, client %d got\n%q\nand alone\n%q", seed, i, got, want)
			}
		}
		if got, want := laned.Stats().Commands, alone.Stats().Commands; got != want {
			t.Errorf("seed %d: %d commands were counted, want %d", seed, got, want)
		}
		first.Close()
		second.Close()
	}
	if served < 1000 {
		t.Errorf("the lane served only %d reads", served)
	}
}
