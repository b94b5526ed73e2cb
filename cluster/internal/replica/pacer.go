package replica

import "time"

// pacer decides how long a group commit is delayed, so that more batches can share it. It is
// guarded by Epoch.mutex.
//
// Most clients send their next call when they have a reply. If each commit began the moment the
// last one ended, the clients would settle into two groups that take turns, and every call would
// wait for two commits. So the committer gives the clients that it has just answered a moment to
// come back. A single client is never delayed. Where calls come at their own pace, a delay gathers
// nobody, so the pacer backs off and tries one only now and then.
type pacer struct {
	// expected is how many batches the next commit waits for: as many as were waiting when the last one ended.
	expected int
	// maxDelay is how long it waits for them at most. Waiting much longer than a commit takes cannot pay.
	maxDelay time.Duration
	// waited says that the present commit has waited.
	waited bool
	// skip is how many commits will not wait, and backOff what skip becomes after the next wait in vain.
	skip, backOff int
}

const (
	maxCommitDelay = 2 * time.Millisecond
	maxBackOff     = 64
)

// committed learns from a commit: how many batches it answered, how many wait for the next, and
// how long it took.
func (p *pacer) committed(answered, stillWaiting int, took time.Duration) {
	// The wait has paid if most of the expected batches came, and few others arrived during the commit.
	gathered := 4*stillWaiting <= answered && 2*answered > p.expected
	switch {
	case p.waited && gathered:
		p.backOff /= 2
	case p.waited:
		p.skip, p.backOff = p.backOff, min(2*p.backOff+1, maxBackOff)
	}
	p.expected, p.maxDelay = answered+stillWaiting, min(2*took, maxCommitDelay)
	if p.skip > 0 {
		p.skip, p.expected = p.skip-1, 0
	}
}

// complete reports whether enough batches wait for the commit to begin.
func (p *pacer) complete(waiters int) bool { return waiters >= p.expected-p.expected/16 }

// worthWaking reports whether the committer must be woken now that this many batches wait.
func (p *pacer) worthWaking(waiters int) bool { return waiters == 1 || p.complete(waiters) }
