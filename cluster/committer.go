package cluster

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine"
	"throttled/internal/fault"
	"throttled/persistence"
)

const (
	// relaxedInterval is how often relaxed mode commits: well within relaxedLoss.
	relaxedInterval = 20 * time.Millisecond
	// tickInterval is how often the log learns the time while calls come or records expire.
	tickInterval = time.Second
	// idleTickInterval is how often it does otherwise. Each entry costs bolt tens of kilobytes of writes.
	idleTickInterval = 2 * time.Minute
	// stuckTransferCalls, in call time-outs, is far longer than Raft gives a transfer.
	stuckTransferCalls = 5
)

// leadWhenElected opens an epoch whenever this node leads without one.
func (n *Node) leadWhenElected() {
	var refusedSince time.Time
	for {
		err := n.lead()
		// Raft can be left believing for ever that a transfer is under way (hashicorp/raft#696).
		if !errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			refusedSince = time.Now()
		} else if time.Since(refusedSince) > stuckTransferCalls*n.timeouts.call() {
			n.fail(errors.New("an interrupted transfer of leadership has left Raft refusing work"))
		}
		select {
		case <-n.raft.LeaderCh():
		case <-time.After(retryPause):
		case <-n.ctx.Done():
			return
		}
	}
}

// lead serves one epoch, if the node is fit to.
func (n *Node) lead() error {
	e, err := n.openEpoch()
	if e == nil {
		return err
	}
	defer n.fsm.end(e)
	n.log.Info("taking calls as the leader", "term", n.raft.CurrentTerm(), "format", e.format)
	n.news.broadcast()
	if err = e.commitUntilOver(); err != nil {
		n.log.Warn("stopped taking calls as the leader", "error", err)
	}
	return err
}

func (n *Node) openEpoch() (*epoch, error) {
	n.leading.Lock()
	defer n.leading.Unlock()
	if n.raft.State() != raft.Leader {
		return nil, nil
	}
	elected := time.Now()
	if !n.fsm.current().Formed && !n.majorityVotes() {
		return nil, nil
	}
	opening, err := n.appendOpening()
	if err != nil {
		return nil, err
	}
	fault.Point("epoch.opened")
	if !n.lone() {
		time.Sleep(leaderPause - time.Since(elected))
	}
	n.fsm.discountTime()
	for !n.syncClock() {
		if n.raft.State() != raft.Leader || !pause(n.ctx, retryPause) {
			return nil, nil
		}
	}
	n.rules.beginEpoch()
	load := n.rules.dueFromOwnFile(n.clock.now())
	e := n.fsm.lead(opening, func(journal *engine.Journal) *epoch { return newEpoch(n, opening, journal) })
	if e == nil {
		load.abandon()
		return nil, nil
	}
	load.runIn(e) // ahead of the first call
	n.fsm.publish(e)
	return e, nil
}

// appendOpening commits the entry that opens an epoch, and returns its index.
func (n *Node) appendOpening() (uint64, error) {
	if n.fsm.current().Format < persistence.Format {
		// No member may join between the count of releases and the entry.
		n.changingMembers.Lock()
		defer n.changingMembers.Unlock()
	}
	data := make([]byte, persistence.EntryHeader)
	persistence.Entry{Format: n.openingFormat(), Formed: !n.lone()}.PutHeader(data)
	opening := n.raft.Apply(data, n.timeouts.call())
	if err := opening.Error(); err != nil {
		return 0, err
	}
	return opening.Index(), nil
}

// commitUntilOver is the committer: it cuts a change, proposes it, and waits
// for it before it cuts the next. A second one in flight would only halve the batches.
func (e *epoch) commitUntilOver() error {
	interval := pollInterval
	if e.node.options.Relaxed {
		interval = relaxedInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	// Raft's own time-out covers only the queue. This one releases the callers.
	watchdog := time.AfterFunc(time.Hour, func() { e.node.fsm.end(e) })
	defer watchdog.Stop()
	linger := time.NewTimer(time.Hour)
	defer linger.Stop()
	for e.awaitWork(ticker.C, linger) {
		if err := e.commitOpenChange(watchdog); err != nil {
			return err
		}
	}
	return nil
}

// awaitWork returns when there is reason to commit, or false when the epoch is over.
func (e *epoch) awaitWork(ticks <-chan time.Time, linger *time.Timer) bool {
	defer linger.Stop()
	for lingering := false; ; {
		e.mutex.Lock()
		waiters, renew, pacer := e.rounds[e.journal.Open()%2].waiters, e.renew, e.pacer
		e.pacer.waited = lingering
		e.mutex.Unlock()
		if renew || waiters > 0 && (pacer.complete(waiters) || e.node.options.Relaxed) {
			return true
		}
		if waiters > 0 && !lingering {
			lingering = true
			linger.Reset(pacer.patience)
			continue
		}
		select {
		case <-e.over:
			return false
		case <-e.wake:
		case <-linger.C:
			return true
		case <-ticks:
			if e.node.raft.State() != raft.Leader {
				return false
			}
			if e.dueWithoutWaiters() {
				return true
			}
		}
	}
}

// dueWithoutWaiters reports whether there are changes that nobody waits for, or the log should learn the time.
func (e *epoch) dueWithoutWaiters() bool {
	now := uptime()
	if e.journal.Dirty() {
		return true
	}
	e.cleanAt.Store(int64(now))
	return e.tickDue(now - time.Duration(e.confirmedAt.Load()))
}

// tickDue reports whether the log should learn the time, given the age of its last entry.
// It must know the time of any answer, so that a restart does not go back before
// that. And nodes free only what has expired by the time of the last entry.
func (e *epoch) tickDue(age time.Duration) bool {
	table := e.node.options.Engine
	if age < tickInterval || table.Memory() == 0 {
		return false
	}
	return e.called.Load() || age >= idleTickInterval || table.HasExpired(e.node.clock.now())
}

func (e *epoch) commitOpenChange(watchdog *time.Timer) error {
	n := e.node
	cutAt := uptime()
	e.size.inFlight.Store(e.size.open.Swap(0))
	defer e.size.inFlight.Store(0)
	e.called.Store(false)
	change, data := e.journal.Cut(make([]byte, persistence.EntryHeader))
	if change == 0 || !e.propose(change, cutAt) {
		return errors.New("its changes were rolled back")
	}
	persistence.Entry{Format: e.format, Epoch: e.id, Sequence: change, Time: n.clock.now()}.PutHeader(data)
	// Without a majority Raft ends the wait sooner, whatever the size.
	watchdog.Reset(n.timeouts.call() + transferTime(len(data)))
	defer watchdog.Stop()
	fault.Point("commit.cut")
	future := n.raft.Apply(data, n.timeouts.call())
	err := future.Error()
	if err == nil {
		err, _ = future.Response().(error)
	}
	fault.Point("commit.done")
	if notAppended(err) {
		e.propose(change-1, 0)
	}
	if observe := n.options.ObserveCommit; err == nil && observe != nil {
		observe(uptime() - cutAt)
	}
	return err
}

// propose records how far Raft may have got. It refuses once the epoch is
// over, because by then callers have been told that they were not applied.
func (e *epoch) propose(change uint64, cutAt time.Duration) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	select {
	case <-e.over:
		return false
	default:
		e.proposed, e.renew, e.rounds[change%2].cutAt = change, false, cutAt
		return true
	}
}

// notAppended reports whether Raft refused an entry outright. After any other error it may yet commit.
func notAppended(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}
