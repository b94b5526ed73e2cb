package resp

import (
	"bufio"
	"bytes"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"throttled/engine"
	"throttled/internal/secret"
	"throttled/resp/internal/wire"
	"throttled/service"
)

// converse sends each pipeline to a new server over TCP, and reads its replies before it sends
// the next. It returns all replies, and whether an event loop ran.
func converse(t *testing.T, pipelines [][][]byte, noShortCuts bool) (replies []byte, usedEventLoop bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New(engine.Options{NoShortCuts: noShortCuts})
	defer e.Close()
	var loopRan atomic.Bool
	s := Serve(listener, Options{
		Service: service.New(service.Options{Runner: stopped{e}, AdminPassword: secret.New("secret")}),
		Stats:   e.Stats, MaxClients: 1, Logger: slog.New(slog.DiscardHandler),
		NoShortCuts: noShortCuts, ObserveEventLoop: func(bool) { loopRan.Store(true) },
	})
	defer s.Shutdown(t.Context())
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_ = client.SetDeadline(time.Now().Add(time.Minute))

	var received bytes.Buffer
	in := bufio.NewReader(io.TeeReader(client, &received))
	for _, frames := range pipelines {
		if _, err := client.Write(slices.Concat(frames...)); err != nil {
			t.Fatal(err)
		}
		for _, frame := range frames {
			if !skipReply(in) {
				t.Fatalf("the reply to %q is missing or malformed", frame)
			}
		}
	}
	return received.Bytes(), loopRan.Load()
}

// randomPipelines alternates random commands with enough single takes to move the client into an event loop.
func randomPipelines(random *rand.Rand) (pipelines [][][]byte) {
	discard, take := wire.AppendList(nil, []string{"DISCARD"}), wire.AppendList(nil, []string{"CL.THROTTLE", "a", "3", "1", "60"})
	for range 5 {
		pipelines = append(pipelines, [][]byte{discard})
		pipelines = append(pipelines, slices.Repeat([][][]byte{{take}}, smallReadsToJoin)...)
		// On a clock that stands still, a call with WAIT would only sleep.
		frames := slices.DeleteFunc(framesOf(repetitiveChoices(random, 100)), func(frame []byte) bool { return bytes.Contains(frame, []byte("WAIT")) })
		pipelines = slices.AppendSeq(pipelines, slices.Chunk(frames, 1+random.IntN(12)))
	}
	return pipelines
}

func TestShortCutsChangeNoReply(t *testing.T) {
	for seed := range uint64(20) {
		pipelines := randomPipelines(rand.New(rand.NewPCG(seed, 2)))
		got, loopWith := converse(t, pipelines, false)
		want, loopWithout := converse(t, pipelines, true)
		if !bytes.Equal(got, want) {
			t.Fatalf("seed %d: with short cuts the replies are\n%q\nand without them\n%q", seed, got, want)
		}
		if loopWithout || runtime.GOOS == "linux" && !loopWith {
			t.Fatalf("seed %d: an event loop ran with short cuts: %t, and without them: %t", seed, loopWith, loopWithout)
		}
	}
}
