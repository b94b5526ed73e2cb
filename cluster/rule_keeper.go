package cluster

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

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

// ruleKeeper keeps in force the rules file that a majority of the voters have,
// and says when this node's own is not that one.
type ruleKeeper struct {
	file   *RuleFile
	engine *engine.Engine
	log    *slog.Logger
	// votes returns one for each voter, and fetch the text of a file that some voter has.
	votes func() []fileVote
	fetch func(fileVote) ([]byte, error)

	// loading is held from the decision to load until its outcome is known. It guards the next three.
	loading sync.Mutex
	// settled is the winner that needed no load, or got one, in format 1. That format records no digest.
	settled  fileVote
	failed   fileVote
	failedAt time.Duration

	isNewEpoch atomic.Bool
	// enforcedInFormat1 is the file that check last found to be in force, in format 1.
	enforcedInFormat1 atomic.Pointer[rules.File]
	// These belong to the goroutine that calls check.
	checkedAt, okAt, warnedAt time.Duration
}

// pendingLoad is a change that the rules are due for. Whoever gets one must call finish.
type pendingLoad struct {
	keeper *ruleKeeper
	vote   fileVote
	batch  call.Batch
}

// due returns the change that would put the majority's file in force, or nil. It is for the node that decides calls.
func (k *ruleKeeper) due(now int64) *pendingLoad {
	if !k.loading.TryLock() {
		return nil
	}
	if k.isNewEpoch.Swap(false) {
		k.settled, k.failed = abstention, abstention
	}
	load := &pendingLoad{keeper: k, vote: winner(k.votes())}
	if err := k.plan(load, now); err != nil {
		k.giveUp(load.vote, err)
	}
	if len(load.batch.Calls) == 0 {
		k.loading.Unlock()
		return nil
	}
	return load
}

// dueFromOwnFile is due for a caller that cannot wait for a file to come from a peer.
func (k *ruleKeeper) dueFromOwnFile(now int64) *pendingLoad {
	if winner(k.votes()) != k.file.vote() {
		return nil
	}
	return k.due(now)
}

// beginEpoch forgets what earlier epochs have learnt. Another leader may have changed the rules since, and the format may have risen.
func (k *ruleKeeper) beginEpoch() { k.isNewEpoch.Store(true) }

func (k *ruleKeeper) plan(load *pendingLoad, now int64) error {
	inFormat1, inForce := k.engine.Format() < format.V2, fileVote(k.engine.FileDigest())
	switch vote := load.vote; {
	case vote == abstention, vote == inForce, inFormat1 && vote == k.settled:
		return nil
	case vote == k.failed && uptime()-k.failedAt < loadRetry:
		return nil
	case vote == noFile:
		if inForce != "" {
			load.batch.Add(call.OpDisownRules)
		}
		return nil
	}
	file, err := k.fileWith(load.vote, now)
	if err != nil {
		return err
	}
	if inFormat1 && k.settled == abstention && k.engine.Enforces(file, now) {
		k.settled = load.vote
		return nil
	}
	load.batch.AddQuery(&call.LoadRuleFile{Text: file.Text})
	return nil
}

func (k *ruleKeeper) fileWith(vote fileVote, now int64) (*rules.File, error) {
	if own, _ := k.file.read(); own != nil && fileVote(own.Digest) == vote {
		return own, nil
	}
	text, err := k.fetch(vote)
	if err != nil {
		return nil, err
	}
	file, _, invalid := rules.ReadFile(text, now)
	if invalid != nil || fileVote(file.Digest) != vote {
		return nil, errors.New("the peer's file changed while it was being fetched")
	}
	return file, nil
}

func (k *ruleKeeper) giveUp(vote fileVote, err error) {
	k.failed, k.failedAt = vote, uptime()
	k.log.Error("the rules file cannot be loaded, so the old rules stay", "digest", vote, "error", err)
}

// finish is told whether the batch was answered. If it was not, the change will be due again.
func (l *pendingLoad) finish(answered bool) error {
	k, made := l.keeper, &l.batch.Calls[0]
	defer k.loading.Unlock()
	switch {
	case !answered:
	case made.Err != nil:
		k.giveUp(l.vote, made.Err)
		return made.Err
	case l.vote == noFile:
		k.log.Info("most voters have no rules file, so its rules stay and commands may change them")
	default:
		k.settled = l.vote
		changes := made.Query.(*call.LoadRuleFile).Result
		k.log.Info("loaded the rules file", "digest", l.vote, "rules", made.Count, "added", changes.Added, "changed", changes.Changed, "removed", changes.Removed)
	}
	return nil
}

func (k *ruleKeeper) status() RuleFileStatus {
	status := RuleFileStatus{State: RuleFileDiffers, InForce: k.engine.FileDigest()}
	file, err := k.file.read()
	if file != nil {
		status.Digest = file.Digest
	}
	switch {
	case err != nil:
		status.State = RuleFileInvalid
	case status.Digest == status.InForce, k.engine.Format() < format.V2 && file == k.enforcedInFormat1.Load():
		status.State = RuleFileOK
	}
	return status
}

// check warns of a file that stays out of force. caughtUp says that this node's rules are the cluster's.
func (k *ruleKeeper) check(now int64, caughtUp bool) {
	file, err := k.file.read()
	if file != nil && k.engine.Format() < format.V2 && uptime()-k.checkedAt >= format1Check {
		k.checkedAt = uptime()
		if !k.engine.Enforces(file, now) {
			file = nil
		}
		k.enforcedInFormat1.Store(file)
	}
	status := k.status()
	switch {
	case status.State == RuleFileOK && k.warnedAt != 0:
		k.log.Info("this node's rules file agrees with the rules in force again", "digest", status.Digest)
		k.okAt, k.warnedAt = uptime(), 0
	case status.State == RuleFileOK || status.State == RuleFileDiffers && !caughtUp:
		k.okAt = uptime()
	case uptime()-k.okAt < differsGrace || k.warnedAt != 0 && uptime()-k.warnedAt < differsReminder:
	case status.State == RuleFileInvalid:
		k.warnedAt = uptime()
		k.log.Warn("this node's rules file is invalid, so it has no say in the rules", "error", err)
	default:
		k.warnedAt = uptime()
		k.log.Warn("this node's rules file differs from the rules in force, which are those of the file that a majority of the voters last had",
			"digest", status.Digest, "in_force", status.InForce)
	}
}
