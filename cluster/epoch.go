package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"throttled/engine"
	"throttled/engine/call"
)

const (
	// leaderPause is how long a new leader with peers waits before it serves.
	// An entry that commits shows that no other leader had been elected when it
	// was cut, so for leaseTime after that none serves, and memory tells the truth.
	leaderPause = 100 * time.Millisecond
	leaseTime   = leaderPause - 5*time.Millisecond // a margin for clocks that drift

	// relaxedLoss bounds the changes that relaxed mode has acknowledged and not committed.
	relaxedLoss = 50 * time.Millisecond
)

// epoch is one unbroken stretch in which this node decides calls. Its engine
// is ahead of the log by at most two changes: one in flight, and the open one.
// Any failure ends the epoch and rolls both back.
type epoch struct {
	node    *Node
	id      uint64
	format  int
	journal *engine.Journal

	committed atomic.Uint64
	// confirmedAt is the uptime at which the last committed change was cut, and
	// cleanAt one at which nothing that is still uncommitted had been changed.
	confirmedAt, cleanAt atomic.Int64
	// called says that a batch has run since the last change was cut.
	called atomic.Bool
	size   entrySize
	// wake tells the committer that there is something to look at.
	wake chan struct{}
	over chan struct{}

	mutex sync.Mutex
	// rounds are those of the two changes that can be waited for, by the parity of their numbers.
	rounds [2]round
	// proposed is the latest change that Raft may have appended.
	proposed uint64
	// renew asks for a commit that nobody waits for.
	renew bool
	pacer pacer
}

// round is who waits for one change.
type round struct {
	// done is closed when the change is committed or rolled back.
	done    chan struct{}
	waiters int
	cutAt   time.Duration
}

func newEpoch(n *Node, id uint64, journal *engine.Journal) *epoch {
	e := &epoch{node: n, id: id, format: n.fsm.current().Format, journal: journal, wake: make(chan struct{}, 1), over: make(chan struct{})}
	e.rounds[0].done, e.rounds[1].done = make(chan struct{}), make(chan struct{})
	e.size.turn, e.size.over = make(chan struct{}, 1), e.over
	e.confirmedAt.Store(int64(-time.Hour))
	e.cleanAt.Store(int64(uptime()))
	return e
}

// ticket is a batch that has been decided, and what must commit before it is answered.
type ticket struct {
	// epoch is nil if the outcome is known already.
	epoch   *epoch
	outcome outcome
	change  uint64
	// wroteIn is the change that has the batch's writes, or 0.
	wroteIn uint64
	done    <-chan struct{}
}

// begin decides a batch. Its results may be passed on only if the ticket says that it is answered.
func (e *epoch) begin(b *call.Batch) ticket { return e.beginAs(b, e.node.options.Relaxed) }

// beginAs is begin with the durability that the batch's client has been promised.
func (e *epoch) beginAs(b *call.Batch, relaxed bool) ticket {
	n := e.node
	if isLarge(b) {
		if !e.size.takeTurn() {
			return ticket{outcome: notApplied}
		}
		defer e.size.endTurn()
	}
	if e.size.full() && !e.size.awaitRoom(e.renewLease) {
		return ticket{outcome: notApplied}
	}
	receipt, ran := e.journal.Run(b, n.clock.now())
	if !ran {
		return ticket{outcome: notApplied}
	}
	if receipt.WroteIn != 0 {
		e.size.open.Add(int64(receipt.Bytes))
	}
	if !e.called.Load() {
		e.called.Store(true)
	}
	now := int64(uptime())
	if age := time.Duration(now - e.confirmedAt.Load()); !n.lone() {
		if age >= leaseTime && receipt.WroteIn != 0 { // its own change is cut after it, and so confirms the lead
			return e.ticketFor(receipt.Change, receipt)
		}
		if age >= leaseTime {
			return e.ticketFor(e.journal.Open(), receipt)
		}
		if age >= leaseTime/2 {
			e.renewLease()
		}
	}
	// A node that is stopping may be gone before its next commit.
	early := relaxed && !n.stopping.Load() && time.Duration(now-e.cleanAt.Load()) < relaxedLoss && !b.Strict()
	if early || receipt.Change <= e.committed.Load() {
		return ticket{outcome: answered}
	}
	return e.ticketFor(receipt.Change, receipt)
}

// barrier returns a ticket for everything that has been decided so far.
func (e *epoch) barrier() ticket { return e.ticketFor(e.journal.Open(), engine.Receipt{}) }

func (e *epoch) ticketFor(change uint64, receipt engine.Receipt) ticket {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if change <= e.committed.Load() {
		return ticket{outcome: answered}
	}
	r := &e.rounds[change%2]
	r.waiters++
	if e.pacer.worthWaking(r.waiters) {
		nudge(e.wake)
	}
	return ticket{epoch: e, change: change, wroteIn: receipt.WroteIn, done: r.done}
}

func (e *epoch) renewLease() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if !e.renew && e.proposed == e.committed.Load() {
		e.renew = true
		nudge(e.wake)
	}
}

// pending reports whether wait would block.
func (t ticket) pending() bool { return t.epoch != nil && t.epoch.committed.Load() < t.change }

func (t ticket) wait() outcome {
	e := t.epoch
	if e == nil {
		return t.outcome
	}
	if <-t.done; e.committed.Load() >= t.change {
		return answered
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if t.wroteIn != 0 && t.wroteIn <= e.proposed {
		return unknown
	}
	return notApplied
}

// commit is the state machine's word that a change is final.
func (e *epoch) commit(change uint64) {
	e.journal.Commit(change)
	e.mutex.Lock()
	r := &e.rounds[change%2]
	e.confirmedAt.Store(int64(r.cutAt))
	e.cleanAt.Store(int64(r.cutAt))
	e.committed.Store(change)
	e.pacer.committed(r.waiters, e.rounds[(change+1)%2].waiters, uptime()-r.cutAt)
	done := r.done
	*r = round{done: make(chan struct{})}
	e.mutex.Unlock()
	close(done)
}

// close is the state machine's word that all else has been rolled back.
func (e *epoch) close() {
	e.node.epoch.CompareAndSwap(e, nil)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	close(e.over)
	close(e.rounds[0].done)
	close(e.rounds[1].done)
}

// drain commits what has been decided and ends the epoch. Calls that come meanwhile are not applied.
func (e *epoch) drain() {
	e.journal.Seal()
	e.barrier().wait()
	e.node.fsm.end(e)
}
