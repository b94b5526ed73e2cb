package engine_test

import (
	"bytes"
	"reflect"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/limit"
)

func randomBatch(w *workload) *call.Batch {
	lines := []string{"TAKE a fixed-window 5 month TZ Europe/Berlin FROM 2027-01-31T00:00:00Z WAIT 1s WAITED 1ms", "INSPECT a", "SCAN 0 * 1", "TOP denied 2"}
	for range w.IntN(20) {
		lines = append(lines, w.next())
	}
	b := batchOf(lines...)
	b.Calls[1].Group = int32(w.IntN(3))
	return b
}

func TestBatchTravelsUnchanged(t *testing.T) {
	t.Parallel()
	eachSeed(t, 10, func(t *testing.T, d dice) {
		here, there, w := newNode(t), newNode(t), newWorkload(d)
		var received call.Batch
		for range 30 {
			here.now += w.pause()
			there.now = here.now
			sent := randomBatch(w)
			if err := received.ReadCalls(sent.AppendCalls(nil)); err != nil || len(received.Calls) != len(sent.Calls) {
				t.Fatalf("%d of %d calls arrived: %v", len(received.Calls), len(sent.Calls), err)
			}
			here.run(sent)
			there.run(&received)
			for i := range sent.Calls {
				// A cursor and the shard that a key is in belong to one engine.
				if c := &sent.Calls[i]; c.Op != call.OpScan && c.Op != call.OpTop && render(c) != render(&received.Calls[i]) {
					t.Fatalf("call %d gets %s here, and %s there", i, render(c), render(&received.Calls[i]))
				}
			}
			results := received.AppendResults(nil)
			if sent.ReadResults(results[:len(results)-1]) == nil || sent.ReadResults(results) != nil {
				t.Fatal("results must be read whole, and only so")
			}
			for i := range sent.Calls {
				got, want := sent.Calls[i].Result, received.Calls[i].Result
				if !reflect.DeepEqual(got, want) || render(&sent.Calls[i]) != render(&received.Calls[i]) {
					t.Fatalf("the result %+v came back as %+v", want, got)
				}
			}
		}
	})
}

func FuzzReadCalls(f *testing.F) {
	w := newWorkload(seeded(0))
	for range 8 {
		f.Add(randomBatch(w).AppendCalls(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second call.Batch
		if first.ReadCalls(data) != nil {
			return
		}
		// What was read may have been spelled the long way, so it is the second copy that must be stable.
		if err := second.ReadCalls(first.AppendCalls(nil)); err != nil {
			t.Fatal(err)
		}
		written := second.AppendCalls(nil)
		if first.ReadCalls(written) != nil || !bytes.Equal(first.AppendCalls(nil), written) {
			t.Fatalf("%x changes as it travels", written)
		}
	})
}

func FuzzReadResults(f *testing.F) {
	n, w := newNode(f), newWorkload(seeded(0))
	for range 8 {
		b := randomBatch(w)
		n.run(b)
		f.Add(b.AppendResults(nil), uint8(len(b.Calls)))
	}
	f.Fuzz(func(t *testing.T, data []byte, calls uint8) {
		var first, second call.Batch
		for i := range calls {
			first.Add(call.Op(i+calls) % call.Ops)
			second.Add(call.Op(i+calls) % call.Ops)
		}
		if first.ReadResults(data) != nil {
			return
		}
		written := first.AppendResults(nil)
		if err := second.ReadResults(written); err != nil || !bytes.Equal(second.AppendResults(nil), written) {
			t.Fatalf("%+v came back as %+v: %v", first.Calls, second.Calls, err)
		}
	})
}

func TestApplyRefusesAChangeThatIsCutShort(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"TAKE k gcra 1 1s", "SET k BLOCK FOR 1s"} {
		r := newReplicated(t)
		r.leader.decide("%s", line)
		change := r.cut()
		for length := 1; length < len(change); length++ {
			if r.replica.Apply(change[:length]) == nil {
				t.Fatalf("%d of the %d bytes of %s were applied", length, len(change), line)
			}
		}
	}
	for _, change := range []string{"?\x00", "S\x01k", "D\x00", "D\x02\x09k"} {
		if newNode(t).Apply([]byte(change)) == nil {
			t.Fatalf("%q was applied", change)
		}
	}
}

// Whatever Apply accepts can be dumped into an equal engine, and swept.
func FuzzApply(f *testing.F) {
	n, w := newNode(f), newWorkload(seeded(0))
	n.journal = n.Lead()
	for _, line := range []string{"SET a* BLOCK FOR 1s", "UNSET a* TEMPORARY", `LOAD "b gcra 1 1s"`, "FLUSH", "TAKE k concurrency 1 1s LEASE a ID t"} {
		n.decide("%s", line)
		n.run(randomBatch(w))
		_, change := n.journal.Cut(nil)
		f.Add(change)
	}
	f.Add([]byte("P\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00t")) // an ID with no value
	f.Fuzz(func(t *testing.T, change []byte) {
		n, copied := newNode(t), newNode(t)
		if n.Apply(change) != nil {
			return
		}
		copied.apply(n.dump())
		copied.expectSameAs(n, "the copy")
		for step := range engine.Shards {
			n.Sweep(step, limit.Never, new(call.Batch))
		}
	})
}
