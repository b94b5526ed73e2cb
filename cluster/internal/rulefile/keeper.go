package rulefile

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/format"
	"throttled/engine/rules"
)

const (
	// differsGrace is how long a file may differ before that is logged. An edit takes a moment to reach every node.
	differsGrace = 2 * time.Second
	// differsReminder is how often the warning is repeated.
	differsReminder = time.Minute
	// loadRetry is how long a file that could not be loaded is left alone.
	loadRetry = 5 * time.Second
	// format1Check is how often a file is compared with the rules in format 1, where that means reading them all.
	format1Check = time.Second
)

// Keeper keeps in force the rules file that a majority of the voters have,
// and says when this node's own is not that one.
type Keeper struct {
	file   *File
	engine *engine.Engine
	log    *slog.Logger
	// votes returns the vote of each voter, and fetch returns the text of a file that some voter has.
	votes func() []Vote
	fetch func(Vote) ([]byte, error)

	// loading is held from the decision to load until its outcome is known. It guards settled, failed and failedAt.
	loading sync.Mutex
	// settled is the last winning vote whose file is known to be in force. It is needed
	// only in format 1, which does not record the digest of the file.
	settled Vote
	// failed is the last winning vote whose file could not be loaded, and failedAt the uptime of that attempt.
	failed   Vote
	failedAt time.Duration

	isNewEpoch atomic.Bool
	// enforcedInFormat1 is the file that Check last found to be in force, in format 1.
	enforcedInFormat1 atomic.Pointer[rules.File]
	// These belong to the goroutine that calls Check.
	checkedAt, okAt, warnedAt time.Duration
}

// NewKeeper returns a Keeper for an engine. votes returns the vote of each voter,
// and fetch returns the text of the file that a vote stands for.
func NewKeeper(file *File, e *engine.Engine, log *slog.Logger, votes func() []Vote, fetch func(Vote) ([]byte, error)) *Keeper {
	return &Keeper{file: file, engine: e, log: log, votes: votes, fetch: fetch}
}

// Load is a change that would put the majority's file in force. The Keeper makes no other until
// Finish is called.
type Load struct {
	keeper *Keeper
	vote   Vote
	// Batch has the one call that makes the change.
	Batch call.Batch
}

// Due returns the change that would put the majority's file in force, or nil. It is for the node that decides calls.
func (k *Keeper) Due(now int64) *Load {
	if !k.loading.TryLock() {
		return nil
	}
	if k.isNewEpoch.Swap(false) {
		k.settled, k.failed = Abstention, Abstention
	}
	load := &Load{keeper: k, vote: winner(k.votes())}
	if err := k.plan(load, now); err != nil {
		k.giveUp(load.vote, err)
	}
	if len(load.Batch.Calls) == 0 {
		k.loading.Unlock()
		return nil
	}
	return load
}

// DueFromOwnFile is like Due, but returns nil unless this node's own file has won. It never waits
// for a peer.
func (k *Keeper) DueFromOwnFile(now int64) *Load {
	if winner(k.votes()) != k.file.Vote() {
		return nil
	}
	return k.Due(now)
}

// BeginEpoch forgets which files were loaded or failed in earlier epochs. Another leader may have
// changed the rules since, and the format may have risen.
func (k *Keeper) BeginEpoch() { k.isNewEpoch.Store(true) }

// plan adds to a Load the call that it needs, if it needs one.
func (k *Keeper) plan(load *Load, now int64) error {
	inFormat1, inForce := k.engine.Format() < format.V2, Vote(k.engine.FileDigest())
	switch vote := load.vote; {
	case vote == Abstention, vote == inForce, inFormat1 && vote == k.settled:
		return nil
	case vote == k.failed && clock.Uptime()-k.failedAt < loadRetry:
		return nil
	case vote == noFile:
		if inForce != "" {
			load.Batch.Add(call.OpDisownRules)
		}
		return nil
	}
	file, err := k.fileWith(load.vote, now)
	if err != nil {
		return err
	}
	if inFormat1 && k.settled == Abstention && k.engine.Enforces(file, now) {
		k.settled = load.vote
		return nil
	}
	load.Batch.AddQuery(&call.LoadRuleFile{Text: file.Text})
	return nil
}

// fileWith returns the file that a vote stands for: this node's own, or else a peer's.
func (k *Keeper) fileWith(vote Vote, now int64) (*rules.File, error) {
	if own, _ := k.file.read(); own != nil && Vote(own.Digest) == vote {
		return own, nil
	}
	text, err := k.fetch(vote)
	if err != nil {
		return nil, err
	}
	file, _, invalid := rules.ReadFile(text, now)
	if invalid != nil || Vote(file.Digest) != vote {
		return nil, errors.New("the peer's file changed while it was being fetched")
	}
	return file, nil
}

func (k *Keeper) giveUp(vote Vote, err error) {
	k.failed, k.failedAt = vote, clock.Uptime()
	k.log.Error("the rules file cannot be loaded, so the old rules stay", "digest", vote, "error", err)
}

// Finish reports the end of a Load, and returns the engine's error if it refused the file. If the
// batch was not answered, the change will be due again.
func (l *Load) Finish(answered bool) error {
	k, result := l.keeper, &l.Batch.Calls[0]
	defer k.loading.Unlock()
	switch {
	case !answered:
	case result.Err != nil:
		k.giveUp(l.vote, result.Err)
		return result.Err
	case l.vote == noFile:
		k.log.Info("most voters have no rules file, so its rules stay and commands may change them")
	default:
		k.settled = l.vote
		changes := result.Query.(*call.LoadRuleFile).Result
		k.log.Info("loaded the rules file", "digest", l.vote, "rules", result.Count, "added", changes.Added, "changed", changes.Changed, "removed", changes.Removed)
	}
	return nil
}

// Status says whether this node's file is the one in force.
func (k *Keeper) Status() Status {
	status := Status{State: Differs, InForce: k.engine.FileDigest()}
	file, err := k.file.read()
	if file != nil {
		status.Digest = file.Digest
	}
	switch {
	case err != nil:
		status.State = Invalid
	case status.Digest == status.InForce, k.engine.Format() < format.V2 && file == k.enforcedInFormat1.Load():
		status.State = OK
	}
	return status
}

// Check logs a warning if this node's file stays out of force. caughtUp says that this node has
// applied the cluster's present rules. One goroutine at a time may call it.
func (k *Keeper) Check(now int64, caughtUp bool) {
	file, err := k.file.read()
	if file != nil && k.engine.Format() < format.V2 && clock.Uptime()-k.checkedAt >= format1Check {
		k.checkedAt = clock.Uptime()
		if !k.engine.Enforces(file, now) {
			file = nil
		}
		k.enforcedInFormat1.Store(file)
	}
	status := k.Status()
	switch {
	case status.State == OK && k.warnedAt != 0:
		k.log.Info("this node's rules file agrees with the rules in force again", "digest", status.Digest)
		k.okAt, k.warnedAt = clock.Uptime(), 0
	case status.State == OK || status.State == Differs && !caughtUp:
		k.okAt = clock.Uptime()
	case clock.Uptime()-k.okAt < differsGrace || k.warnedAt != 0 && clock.Uptime()-k.warnedAt < differsReminder:
	case status.State == Invalid:
		k.warnedAt = clock.Uptime()
		k.log.Warn("this node's rules file is invalid, so it has no say in the rules", "error", err)
	default:
		k.warnedAt = clock.Uptime()
		k.log.Warn("this node's rules file differs from the rules in force, which are those of the file that a majority of the voters last had",
			"digest", status.Digest, "in_force", status.InForce)
	}
}
