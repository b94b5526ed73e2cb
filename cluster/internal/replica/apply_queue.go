package replica

import (
	"errors"
	"io"
	"sync"

	"github.com/hashicorp/raft"

	"throttled/persistence"
)

// maxQueuedBytes bounds the entries that a follower has stored and not yet applied.
const maxQueuedBytes = 64 << 20

var errQueued = errors.New("the entry will be applied later")

// ApplyQueue lets a follower go on storing entries while one takes long to apply.
//
// Raft's own queue holds 128 entries, and when it is full the follower stops
// acknowledging. All followers apply a large load of rules at the same time, so
// nothing would commit until they had parsed it. A leader's entries skip the
// queue, because its callers wait for them.
//
// The methods are called by Raft's state machine goroutine alone.
type ApplyQueue struct {
	machine raft.ConfigurationStore
	leads   func() bool

	mutex sync.Mutex
	// shrunk is signalled when a step is done.
	shrunk sync.Cond
	// steps begins with the one that is running. A goroutine works on them whenever there are any.
	steps []applyStep
	bytes int
}

type applyStep struct {
	run   func()
	bytes int
}

// NewApplyQueue returns a queue in front of machine. leads reports whether this node is the
// leader.
func NewApplyQueue(machine raft.ConfigurationStore, leads func() bool) *ApplyQueue {
	q := &ApplyQueue{machine: machine, leads: leads}
	q.shrunk.L = &q.mutex
	return q
}

// Apply implements raft.FSM. Only a leader gets the state machine's result.
func (q *ApplyQueue) Apply(log *raft.Log) any {
	if q.leads() {
		q.drain()
		return q.machine.Apply(log)
	}
	q.add(len(log.Data), func() { q.machine.Apply(log) })
	return errQueued
}

// StoreConfiguration implements raft.ConfigurationStore.
func (q *ApplyQueue) StoreConfiguration(index uint64, members raft.Configuration) {
	q.add(0, func() { q.machine.StoreConfiguration(index, members) })
}

// Restore implements raft.FSM.
func (q *ApplyQueue) Restore(snapshot io.ReadCloser) error {
	q.drain()
	return q.machine.Restore(snapshot)
}

// Snapshot implements raft.FSM. The snapshot begins when its turn in the queue comes.
func (q *ApplyQueue) Snapshot() (raft.FSMSnapshot, error) {
	s := &queuedSnapshot{begun: make(chan struct{})}
	q.add(0, func() {
		s.snapshot, s.err = q.machine.Snapshot()
		close(s.begun)
	})
	return s, nil
}

func (q *ApplyQueue) add(size int, run func()) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for q.bytes >= maxQueuedBytes {
		q.shrunk.Wait()
	}
	q.steps = append(q.steps, applyStep{run, size + persistence.EntryOverhead})
	q.bytes += size + persistence.EntryOverhead
	if len(q.steps) == 1 {
		go q.work()
	}
}

func (q *ApplyQueue) work() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.steps) > 0 {
		step := q.steps[0]
		q.mutex.Unlock()
		step.run()
		q.mutex.Lock()
		q.steps[0] = applyStep{}
		q.steps, q.bytes = q.steps[1:], q.bytes-step.bytes
		q.shrunk.Signal()
	}
}

func (q *ApplyQueue) drain() {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.steps) > 0 {
		q.shrunk.Wait()
	}
}

// queuedSnapshot is a snapshot whose other fields are set once begun is closed.
type queuedSnapshot struct {
	begun    chan struct{}
	snapshot raft.FSMSnapshot
	err      error
}

func (s *queuedSnapshot) Persist(sink raft.SnapshotSink) error {
	<-s.begun
	if s.err != nil {
		return s.err
	}
	return s.snapshot.Persist(sink)
}

func (s *queuedSnapshot) Release() {
	<-s.begun
	if s.err == nil {
		s.snapshot.Release()
	}
}
