package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"throttled/engine"
	"throttled/engine/call"
)

// Standalone is an engine in memory with a clock and a sweeper, and no Raft.
type Standalone struct {
	engine  *engine.Engine
	clock   clock
	rules   *ruleKeeper
	stop    context.CancelFunc
	running sync.WaitGroup
}

// NewStandalone loads the rules file, if there is one, and starts keeping time for e.
func NewStandalone(e *engine.Engine, file *RuleFile, logger *slog.Logger) (*Standalone, error) {
	s := &Standalone{engine: e}
	s.clock.advance(wallOffset())
	s.rules = &ruleKeeper{
		file: file, engine: e, log: logger,
		votes: func() []fileVote { return []fileVote{file.vote()} },
		fetch: func(fileVote) ([]byte, error) { return nil, errors.New("the file has changed again") },
	}
	if err := cmp.Or(file.Err(), s.keepRules()); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { every(ctx, pollInterval, func() { s.clock.advance(wallOffset()) }) })
	s.running.Go(func() { every(ctx, pollInterval, func() { _ = s.keepRules() }) }) // the keeper logs an error
	s.running.Go(func() { every(ctx, sweepInterval, func() { sweep(ctx, e, s.clock.now(), s.Run) }) })
	return s, nil
}

// Run decides a batch.
func (s *Standalone) Run(b *call.Batch) { s.engine.Run(b, s.clock.now()) }

func (s *Standalone) keepRules() (err error) {
	if load := s.rules.due(s.clock.now()); load != nil {
		s.Run(&load.batch)
		err = load.finish(true)
	}
	s.rules.check(s.clock.now(), true)
	return err
}

// RuleFileStatus says whether the rules file is in force.
func (s *Standalone) RuleFileStatus() RuleFileStatus { return s.rules.status() }

// Close stops the clock and the sweeper.
func (s *Standalone) Close() {
	s.stop()
	s.running.Wait()
}

const (
	sweepInterval = 500 * time.Millisecond
	// sweepStint is how long the sweeper works before it rests as long, which
	// on one core is what lets the network be polled.
	sweepStint = 500 * time.Microsecond
)

// sweep makes one round of the engine, and passes the calls that this asks for to run.
func sweep(ctx context.Context, e *engine.Engine, now int64, run func(*call.Batch)) {
	var chores call.Batch
	rested := uptime()
	for step := 0; step < engine.Shards && ctx.Err() == nil; step++ {
		if e.Sweep(step, now, &chores); len(chores.Calls) > 0 {
			run(&chores)
			chores.Reset()
		}
		if uptime()-rested > sweepStint {
			time.Sleep(sweepStint)
			rested = uptime()
		}
	}
}

// every calls work, with a pause before each call, until ctx ends.
func every(ctx context.Context, interval time.Duration, work func()) {
	for pause(ctx, interval) {
		work()
	}
}

// pause sleeps, and reports false if ctx ends first.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
