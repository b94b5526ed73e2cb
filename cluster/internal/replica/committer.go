package replica

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/timeout"
	"throttled/engine/format"
	"throttled/internal/fault"
	"throttled/persistence"
)

const (
	// relaxedInterval is how often relaxed mode commits: well within relaxedLoss.
	relaxedInterval = 20 * time.Millisecond
	// tickInterval is how often an entry records the time in the log, while calls come or records expire.
	tickInterval = time.Second
	// idleTickInterval is how often an entry records the time otherwise. Each entry costs bolt tens of kilobytes of writes.
	idleTickInterval = 2 * time.Minute
)

// CommitUntilOver is the committer, which runs until the epoch ends. It cuts a change, proposes
// it, and waits for it to commit before it cuts the next. A second entry in flight would only
// halve the size of each.
func (e *Epoch) CommitUntilOver() error {
	interval := timeout.PollInterval
	if e.config.Relaxed {
		interval = relaxedInterval
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	// Raft's own time-out covers only the wait to enqueue an entry. The watchdog ends the epoch
	// if the commit itself takes too long, which releases the batches that wait for it.
	watchdog := time.AfterFunc(time.Hour, func() { e.machine.End(e) })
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
func (e *Epoch) awaitWork(ticks <-chan time.Time, linger *time.Timer) bool {
	defer linger.Stop()
	for lingering := false; ; {
		e.mutex.Lock()
		waiters, renew, pacer := e.waitLists[e.journal.Open()%2].waiters, e.renew, e.pacer
		e.pacer.waited = lingering
		e.mutex.Unlock()
		if renew || waiters > 0 && (pacer.complete(waiters) || e.config.Relaxed) {
			return true
		}
		if waiters > 0 && !lingering {
			lingering = true
			linger.Reset(pacer.maxDelay)
			continue
		}
		select {
		case <-e.over:
			return false
		case <-e.wake:
		case <-linger.C:
			return true
		case <-ticks:
			if e.config.Log.State() != raft.Leader {
				return false
			}
			if e.dueWithoutWaiters() {
				return true
			}
		}
	}
}

// dueWithoutWaiters reports whether an entry is needed although no batch waits for one.
func (e *Epoch) dueWithoutWaiters() bool {
	now := clock.Uptime()
	if e.journal.Dirty() {
		return true
	}
	e.cleanAt.Store(int64(now))
	return e.tickDue(now - time.Duration(e.lease.uptime.Load()))
}

// tickDue reports whether an entry should record the time, given the age of the last entry. The
// log must hold a time as late as any answer, so that a restart does not set the clock back before
// it. Nodes also free only what has expired by the time of the last entry.
func (e *Epoch) tickDue(age time.Duration) bool {
	table := e.machine.engine
	if age < tickInterval || table.Memory() == 0 {
		return false
	}
	return e.called.Load() || age >= idleTickInterval || table.HasExpired(e.machine.clock.Now())
}

// commitOpenChange cuts the open change, and returns when Raft has committed it or failed to.
func (e *Epoch) commitOpenChange(watchdog *time.Timer) error {
	cutAt := readClocks()
	e.size.inFlight.Store(e.size.open.Swap(0))
	defer e.size.inFlight.Store(0)
	e.called.Store(false)
	horizon := e.nextHorizon(cutAt)
	change, data := e.journal.Cut(make([]byte, persistence.HeaderSize(e.format)))
	if change == 0 || !e.propose(change, cutAt) {
		return errors.New("its changes were rolled back")
	}
	persistence.Entry{Format: e.format, Epoch: e.id, Sequence: change, Time: e.machine.clock.Now(), Horizon: horizon}.PutHeader(data)
	// Without a majority Raft ends the wait sooner, whatever the size.
	watchdog.Reset(e.config.Timeouts.Call() + timeout.TransferTime(len(data)))
	defer watchdog.Stop()
	fault.Point("commit.cut")
	future := e.config.Log.Apply(data, e.config.Timeouts.Call())
	err := future.Error()
	if err == nil {
		err, _ = future.Response().(error)
	}
	fault.Point("commit.done")
	if NotAppended(err) {
		e.propose(change-1, instant{})
	}
	if observe := e.config.ObserveCommit; err == nil && observe != nil {
		observe(clock.Uptime() - cutAt.uptime)
	}
	return err
}

// nextHorizon returns the horizon of the entry that is about to be cut, and tells the journal of it.
func (e *Epoch) nextHorizon(cutAt instant) int64 {
	if e.journal.Sealed() {
		// This entry has the epoch's last writes, so a successor that has it lacks nothing.
		e.closed.Store(true)
		return 0
	}
	if e.format < format.V2 {
		return 0 // A successor that runs release 0.1.0 would not wait.
	}
	horizon := e.machine.clock.At(cutAt.uptime) + horizonLead
	e.journal.ProposeHorizon(horizon)
	return horizon
}

// propose records the latest change that Raft may have been given. It reports false once the epoch
// is over, because by then the waiting batches have been told that they were not applied.
func (e *Epoch) propose(change uint64, cutAt instant) bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	select {
	case <-e.over:
		return false
	default:
		e.proposed, e.renew, e.waitLists[change%2].cutAt = change, false, cutAt
		return true
	}
}

// NotAppended reports whether Raft refused an entry outright. After any other error it may yet commit.
func NotAppended(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) || errors.Is(err, raft.ErrLeadershipTransferInProgress)
}
