package cluster

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/persistence"
)

func throttle(key string, burst, count, seconds, cost int64) *call.Batch {
	b := new(call.Batch)
	clause := b.AddClause(b.Add(call.OpTake), []byte(key))
	clause.Limit, clause.Cost = b.NewLimit(), cost
	if err := clause.Limit.SetThrottle(burst-1, count, seconds); err != nil {
		panic(err)
	}
	return b
}

// take charges a bucket of 100 that does not refill within a test.
func take(key string, cost int64) *call.Batch { return throttle(key, 100, 1, 86400, cost) }

// replica is a node without Raft: the test is its log.
type replica struct {
	*Node
	t     *testing.T
	index uint64
}

func newReplica(t *testing.T) *replica {
	n := &Node{options: Options{Engine: engine.New(engine.Options{})}, failed: make(chan error, 1)}
	t.Cleanup(n.options.Engine.Close)
	n.fsm = &fsm{engine: n.options.Engine, clock: &n.clock, fail: n.fail}
	n.clock.advance(offsetOf(someTime))
	return &replica{Node: n, t: t}
}

func encode(entry persistence.Entry) []byte {
	data := append(make([]byte, persistence.EntryHeader), entry.Changes...)
	entry.Format = persistence.Format
	entry.PutHeader(data)
	return data
}

func (r *replica) applyData(data []byte) error {
	r.index++
	err, _ := r.fsm.Apply(&raft.Log{Index: r.index, Data: data}).(error)
	return err
}

func (r *replica) apply(entry persistence.Entry, want error) {
	r.t.Helper()
	if err := r.applyData(encode(entry)); !errors.Is(err, want) {
		r.t.Fatalf("entry %d of epoch %d gives %v, want %v", entry.Sequence, entry.Epoch, err, want)
	}
}

func (r *replica) openEpoch() (id uint64) {
	r.t.Helper()
	r.apply(persistence.Entry{}, nil)
	return r.index
}

func (r *replica) leadEpoch(id uint64) *epoch {
	return r.fsm.lead(id, func(journal *engine.Journal) *epoch { return newEpoch(r.Node, id, journal) })
}

// cut does what the committer does before it hands an entry to Raft.
func (r *replica) cut(e *epoch) persistence.Entry {
	change, changes := e.journal.Cut(nil)
	e.propose(change, uptime())
	return persistence.Entry{Epoch: e.id, Sequence: change, Time: someTime, Changes: changes}
}

func (r *replica) wantUsed(key string, want int64) {
	r.t.Helper()
	b := take(key, 0)
	if e := r.fsm.leading; e != nil {
		e.begin(b)
	} else {
		r.options.Engine.Run(b, r.clock.now())
	}
	if made := b.Calls[0]; made.Err != nil || 100-made.Remaining != want {
		r.t.Errorf("%s has used %d (%v), want %d", key, 100-made.Remaining, made.Err, want)
	}
}

// entryThatUses is another leader's entry, in which key has used that much.
func entryThatUses(epoch, sequence uint64, key string, used int64) persistence.Entry {
	e := engine.New(engine.Options{})
	defer e.Close()
	journal := e.Lead()
	journal.Run(take(key, used), someTime)
	_, changes := journal.Cut(nil)
	return persistence.Entry{Epoch: epoch, Sequence: sequence, Time: someTime, Changes: changes}
}

func wantOutcome(t *testing.T, of ticket, want outcome) {
	t.Helper()
	if got := of.wait(); got != want {
		t.Errorf("the outcome is %d, want %d", got, want)
	}
}

func TestOnlyTheNextEntryOfTheLatestEpochCounts(t *testing.T) {
	r := newReplica(t)
	old := r.openEpoch()
	r.apply(entryThatUses(old, 1, "k", 1), nil)
	r.apply(entryThatUses(old, 3, "k", 30), errFenced) // after a gap
	r.apply(entryThatUses(old, 1, "k", 10), errFenced) // a second time
	r.wantUsed("k", 1)

	latest := r.openEpoch()
	r.apply(entryThatUses(old, 2, "k", 20), errFenced) // decided under the old leader, appended under the new
	r.apply(entryThatUses(old, 1, "k", 10), errFenced)
	r.wantUsed("k", 1)
	r.apply(entryThatUses(latest, 1, "k", 2), nil)
	r.wantUsed("k", 2)
	if at := r.fsm.current(); at.Index != r.index || at.Epoch != latest || at.Sequence != 1 {
		t.Errorf("the position is %+v", at)
	}
}

func TestEpochThatWasOvertakenIsNotLed(t *testing.T) {
	r := newReplica(t)
	mine := r.openEpoch()
	r.openEpoch()
	if r.leadEpoch(mine) != nil {
		t.Error("the node leads an epoch that another has followed")
	}
}

func TestAnotherLeadersEpochRollsBackWhatIsInDoubt(t *testing.T) {
	r := newReplica(t)
	e := r.leadEpoch(r.openEpoch())
	committed := e.begin(take("k", 1))
	r.apply(r.cut(e), nil)
	inFlight, denial := e.begin(take("k", 99)), e.begin(take("k", 1))
	late := r.cut(e)
	open := e.begin(take("other", 5))
	r.wantUsed("k", 100)

	r.openEpoch()
	r.apply(late, errFenced)
	wantOutcome(t, committed, answered)
	wantOutcome(t, inFlight, unknown)
	wantOutcome(t, denial, notApplied) // it rested on a grant that was undone
	wantOutcome(t, open, notApplied)
	wantOutcome(t, e.begin(take("k", 1)), notApplied)
	r.wantUsed("k", 1)
	r.wantUsed("other", 0)
}

func TestEntryThatCommitsAfterItsRollbackIsApplied(t *testing.T) {
	r := newReplica(t)
	e := r.leadEpoch(r.openEpoch())
	grant := e.begin(take("k", 7))
	entry := r.cut(e)
	r.fsm.end(e)
	wantOutcome(t, grant, unknown)
	r.wantUsed("k", 0)
	r.apply(entry, nil)
	r.wantUsed("k", 7)
}

// Skipping such an entry would leave the replica short of grants.
func TestUnreadableEntryStopsTheNode(t *testing.T) {
	for cause, data := range map[string][]byte{
		"cut short":             {persistence.Format},
		"run a newer throttled": append([]byte{persistence.Format + 1}, make([]byte, persistence.EntryHeader)...),
		"malformed":             encode(persistence.Entry{Epoch: 1, Sequence: 1, Changes: []byte("?")}),
	} {
		r := newReplica(t)
		r.openEpoch()
		if err := r.applyData(data); err == nil || !strings.Contains(err.Error(), cause) || len(r.Failed()) == 0 {
			t.Errorf("got %v and %d failures, want %q", err, len(r.Failed()), cause)
		}
		r.apply(persistence.Entry{}, errFenced)
	}
}

func TestFullEntryHoldsABatchUntilItIsCut(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		r := newReplica(t)
		e := r.leadEpoch(r.openEpoch())
		e.size.open.Store(maxOpenBytes + 1)
		b := take("k", 1)
		tickets := make(chan ticket, 1)
		go func() { tickets <- e.begin(b) }()
		time.Sleep(10 * time.Second)
		e.mutex.Lock()
		if len(tickets) > 0 || !e.renew || len(e.wake) == 0 {
			t.Error("the batch was not held, or no commit will make room for it")
		}
		e.mutex.Unlock()
		e.size.open.Store(0)
		if got := <-tickets; !got.pending() {
			t.Errorf("with room, the batch got the outcome %d", got.outcome)
		}

		e.size.open.Store(maxOpenBytes + 1)
		wantOutcome(t, e.begin(b), notApplied) // its wait is bounded
	})
}

func TestStrictBatchWaitsForItsCommitUnderARelaxedLeader(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		r := newReplica(t)
		r.options.Relaxed = true
		e := r.leadEpoch(r.openEpoch())
		if e.begin(take("k", 1)).pending() || !e.beginAs(take("k", 1), false).pending() {
			t.Error("only the relaxed batch should be answered before its commit")
		}
	})
}

func TestIdleLogLearnsTheTimeOnlyWhenThatMatters(t *testing.T) {
	onFakeTime(t, func(t *testing.T) {
		r := newReplica(t)
		e := r.leadEpoch(r.openEpoch())
		e.begin(throttle("k", 1, 1, 30, 1))
		want := func(why string, age time.Duration, due bool) {
			t.Helper()
			if e.tickDue(age) != due {
				t.Errorf("%s: a tick is due: %t", why, !due)
			}
		}
		want("just after an entry", tickInterval/2, false)
		want("after a call", tickInterval, true)
		e.called.Store(false)
		want("without calls", idleTickInterval/2, false)
		want("after a long time without calls", idleTickInterval, true)
		time.Sleep(31 * time.Second)
		want("when the key has expired", tickInterval, true)
	})
}
