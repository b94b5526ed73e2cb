package cluster

import "time"

// pacer decides how long a commit waits for company.
//
// Most clients send their next call when they have a reply. If each commit
// began the moment the last one ended they would settle into two crowds that
// take turns, and every call would wait for two commits. So the committer
// gives those it has just answered a moment to come back. A lone client is a
// crowd of one, and never waits.
type pacer struct {
	// crowd is how many batches were waiting when the last commit ended.
	crowd int
	// patience is about as long as a commit takes: waiting longer cannot pay.
	patience time.Duration
}

const maxPatience = 2 * time.Millisecond

func (p *pacer) committed(answered, stillWaiting int, took time.Duration) {
	p.crowd = answered + stillWaiting
	p.patience = min(took, maxPatience)
}

// complete reports whether enough batches wait for the commit to begin.
func (p *pacer) complete(waiters int) bool { return waiters >= p.crowd-p.crowd/8 }

// worthWaking reports whether the committer would act on a batch that makes this many.
func (p *pacer) worthWaking(waiters int) bool { return waiters == 1 || p.complete(waiters) }
