package cluster

import "time"

// pacer decides how long a commit waits for company.
//
// Most clients send their next call when they have a reply. If each commit
// began the moment the last one ended they would settle into two crowds that
// take turns, and every call would wait for two commits. So the committer
// gives those it has just answered a moment to come back. A lone client is a
// crowd of one, and never waits; and where calls come at their own pace, so
// that waiting brings no crowd back, it is tried only now and then.
type pacer struct {
	// crowd is how many batches were waiting when the last commit ended.
	crowd int
	// patience is a little more than a commit takes: waiting longer cannot pay.
	patience time.Duration
	// waited says that the present commit has waited.
	waited bool
	// skip is how many commits will not wait, and backOff what skip becomes after the next wait in vain.
	skip, backOff int
}

const (
	maxPatience = 2 * time.Millisecond
	maxBackOff  = 64
)

func (p *pacer) committed(answered, stillWaiting int, took time.Duration) {
	// A crowd that was gathered leaves few to arrive during its commit.
	gathered := 4*stillWaiting <= answered && 2*answered > p.crowd
	switch {
	case p.waited && gathered:
		p.backOff /= 2
	case p.waited:
		p.skip, p.backOff = p.backOff, min(2*p.backOff+1, maxBackOff)
	}
	p.crowd, p.patience = answered+stillWaiting, min(2*took, maxPatience)
	if p.skip > 0 {
		p.skip, p.crowd = p.skip-1, 0
	}
}

// complete reports whether enough batches wait for the commit to begin.
func (p *pacer) complete(waiters int) bool { return waiters >= p.crowd-p.crowd/16 }

// worthWaking reports whether the committer would act on a batch that makes this many.
func (p *pacer) worthWaking(waiters int) bool { return waiters == 1 || p.complete(waiters) }
