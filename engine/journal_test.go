package engine_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
)

func (n *node) expectSameAs(other *node, what string) {
	n.t.Helper()
	now := max(n.now, other.now)
	got, want := n.Contents(now), other.Contents(now)
	if !slices.Equal(got, want) {
		only := func(a, b []string) []string {
			return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
		}
		n.t.Fatalf("%s\n has %q\n lacks %q", what, only(got, want), only(want, got))
	}
}

// replicated is a leader, and a replica that has exactly what is committed.
type replicated struct {
	leader, replica *node
	committed       uint64
	inDoubt         [][]byte
}

func newReplicated(t *testing.T) *replicated {
	r := &replicated{leader: newNode(t), replica: newNode(t)}
	r.leader.journal = r.leader.Lead()
	return r
}

func (r *replicated) cut() []byte {
	_, change := r.leader.journal.Cut(nil)
	r.inDoubt = append(r.inDoubt, change)
	return change
}

// commit makes that many of the changes in doubt final.
func (r *replicated) commit(changes int) {
	for _, change := range r.inDoubt[:changes] {
		r.replica.apply(change)
	}
	r.inDoubt, r.committed = r.inDoubt[changes:], r.committed+uint64(changes)
	r.leader.journal.Commit(r.committed)
}

func (r *replicated) commitAll() {
	r.cut()
	r.commit(len(r.inDoubt))
}

// work runs a random batch on the leader.
func (r *replicated) work(w *workload) {
	r.leader.now += w.pause()
	lines := make([]string, 1+w.IntN(4))
	for i := range lines {
		lines[i] = w.next()
	}
	r.leader.run(batchOf(lines...))
}

func TestReplicaAndRollbackHoldWhatIsCommitted(t *testing.T) {
	t.Parallel()
	eachSeed(t, 16, func(t *testing.T, d dice) {
		r, w := newReplicated(t), newWorkload(d)
		for range 400 {
			r.work(w)
			switch roll := d.IntN(100); {
			case roll < 20:
				r.cut()
			case roll < 30:
				r.commit(d.IntN(len(r.inDoubt) + 1))
			case roll < 35:
				r.commitAll()
				r.replica.expectSameAs(r.leader, "the replica")
			case roll < 40:
				r.leader.sweep()
			case roll < 44:
				r.leader.journal.Rollback()
				r.leader.expectSameAs(r.replica, "the leader after a rollback")
				// An election takes time, and either node may win it.
				r.replica.now, r.leader.journal = r.leader.now, nil
				if d.oneIn(2) {
					r.leader, r.replica = r.replica, r.leader
				}
				r.leader.now += ms
				r.leader.journal, r.committed, r.inDoubt = r.leader.Lead(), 0, nil
			}
		}
		r.leader.expectNothingLeft()
		r.commitAll()
		r.replica.now, r.replica.journal = r.leader.now, nil
		for step := range engine.Shards {
			r.replica.Sweep(step, r.replica.now, new(call.Batch)) // a replica runs no chores
		}
		if memory := r.replica.Memory(); memory != 0 {
			t.Fatalf("the replica keeps %d bytes", memory)
		}
	})
}

func TestDumpBesideWritesIsMadeWholeByTheChangesSince(t *testing.T) {
	t.Parallel()
	eachSeed(t, 20, func(t *testing.T, d dice) {
		r, w := newReplicated(t), newWorkload(d)
		for range 200 {
			r.work(w)
		}
		r.commitAll()
		restored := newNode(t)
		var since [][]byte
		for step := range engine.Shards {
			restored.apply(r.leader.Dump(step, nil))
			if d.oneIn(6) {
				r.work(w)
			}
			if d.oneIn(30) {
				since = append(since, r.cut())
			}
		}
		since = append(since, r.cut())
		for _, change := range since {
			restored.apply(change)
			restored.apply(change) // which is harmless
		}
		restored.expectSameAs(r.leader, "the restored engine")
	})
}

// An answer may go out at once if its receipt names a committed change, so the replica must give that answer too.
func TestReceiptCoversAllThatACallRead(t *testing.T) {
	t.Parallel()
	compared := 0
	eachSeed(t, 25, func(t *testing.T, d dice) {
		r, w := newReplicated(t), newWorkload(d)
		for range 600 {
			r.leader.now += w.pause()
			line := w.next()
			got, receipt := r.leader.reply("%s", line), r.leader.receipt
			if open := r.leader.journal.Open(); receipt.Change > open || receipt.WroteIn != 0 && (receipt.WroteIn != open || receipt.Change != open) {
				t.Fatalf("%s has the receipt %+v in change %d", line, receipt, open)
			}
			if receipt.Change <= r.committed {
				r.replica.now, r.replica.journal = r.leader.now, r.replica.Lead()
				r.replica.expect(got, "%s", line)
				r.replica.journal.Rollback()
				compared++
			}
			if d.oneIn(4) {
				r.cut()
			} else if d.oneIn(5) {
				r.commit(d.IntN(len(r.inDoubt) + 1))
			}
		}
	})
	if compared < 250 {
		t.Fatalf("only %d answers needed no wait", compared)
	}
}

func TestWhatChangesNothingIsNotJournalled(t *testing.T) {
	t.Parallel()
	eachOf(t, algorithms, func(t *testing.T, algorithm string) {
		r := newReplicated(t)
		r.leader.expect("0 ...", "TAKE k %s 1 1m LEASE a ID t", algorithm)
		r.commitAll()
		r.leader.now += second
		for _, format := range []string{
			"TAKE k %s 1 1m LEASE a ID t", "TAKE k %s 1 1m LEASE b", "TAKE k %s 2 1m LEASE b COST 0",
			"PEEK k %s 2 1m PENALTY 1m COST 3", "TAKE j %s 1 1m LEASE a AND norule", "TAKE j %s 0 1m LEASE a", "DEL %s", "RELEASE k %s",
		} {
			r.leader.call(format, algorithm)
			if r.leader.receipt.WroteIn != 0 || r.leader.journal.Dirty() {
				t.Fatalf(format+" wrote something", algorithm)
			}
		}
	})
}

func TestChangesStaySmall(t *testing.T) {
	t.Parallel()
	t.Run("a hot key is sent once", func(t *testing.T) {
		r := newReplicated(t)
		r.leader.granted(1, "TAKE k token-bucket 1000000 1h")
		once := len(r.cut())
		r.leader.granted(1000, "TAKE k token-bucket 1000000 1h")
		if size := len(r.cut()); size != once {
			t.Fatalf("1000 grants take %d bytes, and one %d", size, once)
		}
	})
	eachOf(t, []string{"sliding-log", "concurrency"}, func(t *testing.T, algorithm string) {
		r := newReplicated(t)
		for i := range 3000 {
			r.leader.now += ms
			r.leader.expect("0 ...", "TAKE k %s 1000000 1h LEASE %d", algorithm, i)
			if i%1000 == 0 || i > 2500 {
				if size := len(r.cut()); i > 2501 && size > 4<<10 {
					t.Fatalf("grant %d takes %d bytes", i, size)
				}
			}
		}
	})
}

func TestJournalEndsWithItsRollback(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	old := n.Lead()
	old.Rollback()
	n.journal = n.Lead()
	n.expect("0 1 0 ...", "TAKE k fixed-window 1 1m")
	if _, ran := old.Run(batchOf("DEL k"), n.now); ran {
		t.Fatal("an old journal ran a batch")
	}
	if number, _ := old.Cut(nil); number != 0 {
		t.Fatalf("an old journal cut change %d", number)
	}
	old.Rollback()
	n.expect("1", "EXISTS k")
}

// Callers name the same keys in every order, beside cuts, sweeps, dumps and rule changes.
func TestConcurrentCallsGetExactlyTheLimit(t *testing.T) {
	t.Parallel()
	const callers, batches, allowance = 8, 100, 1000
	r := newReplicated(t)
	journal := r.leader.journal
	r.leader.expect("OK", "SET free UNLIMITED")
	limits := []string{"a token-bucket 1000 3000d", "b fixed-window 1000 1h", "c sliding-log 1000 1h", "d sliding-window 1000 1h", "e concurrency 1000 1h"}
	var clock, granted atomic.Int64
	clock.Store(start)
	var calling, beside sync.WaitGroup
	for caller := range callers {
		calling.Go(func() {
			d := seeded(uint64(caller))
			for i := range batches {
				line := "TAKE free"
				for _, j := range d.Perm(len(limits)) {
					line += fmt.Sprintf(" AND %s LEASE %d-%d-%%d", limits[j], caller, i)
				}
				lines := []string{"SET free UNLIMITED", "DBSIZE", "KEYS *", "INSPECT e", "TAKE other token-bucket 9 1ms"}
				lines = []string{lines[i%len(lines)]}
				for made := range 3 {
					lines = append(lines, fmt.Sprintf(line, made, made, made, made, made))
				}
				b := batchOf(lines...)
				if d.oneIn(3) {
					b.Calls[0].Group = int32(len(b.Calls))
				}
				journal.Run(b, clock.Add(ms))
				for _, c := range b.Calls[1:] {
					if c.Err == nil && !c.Limited {
						granted.Add(1)
					}
				}
			}
		})
	}
	var done atomic.Bool
	beside.Go(func() {
		for step := 0; !done.Load(); step = (step + 1) % engine.Shards {
			r.leader.Sweep(step, clock.Load(), new(call.Batch))
			r.leader.Dump(step, nil)
			if step%32 == 0 {
				r.cut()
			}
		}
	})
	calling.Wait()
	done.Store(true)
	beside.Wait()
	if granted.Load() != allowance {
		t.Fatalf("%d calls were granted, of %d allowed", granted.Load(), allowance)
	}
	// No cut may split a call: each change leaves the same number in every limit.
	for r.cut(); len(r.inDoubt) > 0; {
		r.commit(1)
		r.replica.now = clock.Load()
		left := r.replica.decide("PEEK %s", limits[0]).Remaining
		for _, l := range limits {
			r.replica.expect(fmt.Sprint("... 1000 ", left, " ..."), "PEEK %s", l)
		}
	}
	r.replica.expectSameAs(r.leader, "the replica")
}

func TestGroupRunsInIsolation(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 300 {
				b := batchOf("TAKE a fixed-window 1 1h", "TAKE b fixed-window 1 1h", "DEL a", "DBSIZE", "DEL b")
				b.Calls[0].Group = int32(len(b.Calls))
				n.Run(b, start)
				if b.Calls[0].Limited || b.Calls[1].Limited || b.Calls[3].Count != 1 {
					t.Errorf("a group saw part of another: %+v", b.Calls)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestReceiptKeepsTheChangeOfAWriteWhenAListingOutlastsIt(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	journal, b := r.leader.journal, new(call.Batch)
	clause := b.AddClause(b.Add(call.OpTake), []byte("k"))
	clause.Limit, clause.Cost = b.NewLimit(), 1
	if err := clause.Limit.SetThrottle(9, 1, 60); err != nil {
		t.Fatal(err)
	}
	b.AddQuery(&call.Keys{Match: []byte("*")})
	resume := r.leader.StallListings("k")
	receipts := make(chan engine.Receipt)
	go func() {
		receipt, _ := journal.Run(b, r.leader.now)
		receipts <- receipt
	}()
	for !journal.Dirty() {
		runtime.Gosched()
	}
	r.cut()
	resume()
	if got := <-receipts; got.WroteIn != 1 || got.Change != 2 {
		t.Errorf("the receipt is %+v, want a write in change 1 and an answer that rests on 2", got)
	}
}

func TestSealedJournalRunsNothingAndKeepsWhatItHas(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	r.leader.call("TAKE before token-bucket 10 1m")
	r.leader.journal.Seal()
	if _, ran := r.leader.journal.Run(new(call.Batch), r.leader.now); ran {
		t.Error("a batch ran after the seal")
	}
	r.commitAll()
	if keys := r.replica.Stats().Keys; keys != 1 {
		t.Errorf("the replica has %d keys, want 1", keys)
	}
}
