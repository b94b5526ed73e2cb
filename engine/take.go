package engine

import "time"

// leasePoll is how long a call that waits for a lease sleeps between tries.
// Nothing tells it of a release, which may happen through another node.
const leasePoll = 40 * millisecond

// take runs OpTake, OpPeek and OpAdjust.
func (r *run) take(c *Call) *Error {
	v := resolver{run: r, call: c}
	err := v.enforced()
	if c.Token != nil && !v.blocked {
		// A retry gets its first reply even if its rule has gone since.
		if replayed, err := r.replay(c); replayed || err != nil {
			return err
		}
	}
	if err == nil {
		err = r.decide(c, &c.Decision)
	}
	if err != nil {
		return err
	}
	described := r.describe(&c.Decision)
	if c.Op == OpPeek {
		return nil
	}
	if c.Token != nil && !c.Limited {
		r.rememberReply(c)
	}
	if c.Op == OpTake && !c.Limited {
		r.noteUncountedLeases(c)
	}
	if err := r.commit(); err != nil {
		return err
	}
	if c.Op == OpTake && !c.Retry {
		r.count(c, described)
	}
	if !c.Limited && r.engine.rules.layers[Shadow].len() > 0 {
		r.runShadows(c)
	}
	return nil
}

// runShadows puts a granted call to the shadow rules. Whatever goes wrong there stays there.
func (r *run) runShadows(c *Call) {
	r.forget()
	v := resolver{run: r, call: c}
	var d Decision
	call := Call{Op: c.Op, Patience: min(c.Patience, Reserve), Within: c.Within, N: c.N} // a shadow cannot try again
	if v.shadowed() != nil || len(r.claims) == 0 || r.decide(&call, &d) != nil {
		return
	}
	if described := r.describe(&d); r.commit() == nil && c.Op == OpTake {
		r.countShadow(d.Limited, described)
	}
}

// decide judges the claims and changes their states. It sets Limited, Retry and Wait.
func (r *run) decide(c *Call, d *Decision) *Error {
	var slack int64
	booked := c.Patience != Impatient && r.bookable()
	if booked {
		slack = c.Within - c.Waited
	}
	for i := range r.claims {
		claim := &r.claims[i]
		if claim.key != nil {
			claim.changed = claim.changed && claim.cost != 0
			if claim.limit.warmup != 0 && claim.cost > 0 && c.Op == OpTake {
				claim.warmth.demand(claim.limit, r.now, claim.cost)
				claim.changed = true
			}
			if c.Op != OpAdjust {
				claim.findWait(slack)
			}
		}
		d.Limited = d.Limited || claim.wait > 0
	}
	switch {
	case c.Op == OpPeek:
		d.Wait = r.longestWait()
	case !d.Limited:
		return r.grant(c, d)
	case c.Patience == Wait && !booked:
		if d.Wait, d.Retry = r.retryIn(c.Within - c.Waited); !d.Retry {
			r.deny(d, 0, c.Within)
		}
	default:
		r.deny(d, slack, 0)
	}
	return nil
}

// bookable reports whether the call's one limit is a bucket.
func (r *run) bookable() bool {
	buckets := 0
	for i := range r.claims {
		if c := &r.claims[i]; c.key != nil && c.limit.spec.books {
			buckets++
		} else if !c.unlimited() {
			return false
		}
	}
	return buckets == 1
}

func (c *claim) findWait(slack int64) {
	c.wait = max(0, c.lockedUntil-c.now)
	if c.cost > c.limit.capacity {
		c.wait = Never
	} else if c.cost > 0 {
		c.wait = c.step().wait(&c.state, c.cost, c.wait, slack)
	}
}

func (r *run) longestWait() (wait int64) {
	for i := range r.claims {
		wait = max(wait, r.claims[i].wait)
	}
	// A bucket with WARMUP may have cooled again by the time that the others are ready.
	for i := 0; i < len(r.claims) && wait != Never; i++ {
		if c := &r.claims[i]; c.wait < wait && c.key != nil && c.limit.warmup != 0 && c.cost > 0 {
			if then := c.waitWhileWarming(c.cost, wait, 0); then-wait >= millisecond {
				c.wait, wait, i = then, then, -1
			}
		}
	}
	return wait
}

func (r *run) grant(c *Call, d *Decision) *Error {
	for i := range r.claims {
		switch claim := &r.claims[i]; {
		case claim.cost > 0:
			delay, err := claim.step().charge(&claim.state, claim.cost)
			if err != nil {
				return err
			}
			if claim.changed = true; c.Op == OpTake {
				d.Wait = max(d.Wait, delay)
			}
		case claim.cost < 0 && claim.storedEnd != 0:
			claim.step().refund(&claim.state, -claim.cost, c.N)
			claim.changed = true
		}
	}
	return nil
}

// deny makes a denial final, which starts any PENALTY. A call that is willing
// to wait for patience may be sent again that much sooner.
func (r *run) deny(d *Decision, slack, patience int64) {
	for i := range r.claims {
		if c := &r.claims[i]; c.key != nil && c.wait > 0 && c.limit.penalty != 0 && !c.locked() {
			c.lockedUntil, c.changed = r.now+c.limit.penalty, true
			c.findWait(slack)
		}
	}
	if d.Wait = r.longestWait(); d.Wait != Never {
		d.Wait = max(0, d.Wait-patience)
	}
}

// retryIn returns when a denied call should try again, if it can still pass within left.
func (r *run) retryIn(left int64) (sleep int64, worthIt bool) {
	for i := range r.claims {
		c := &r.claims[i]
		wait := c.wait
		if wait > 0 && wait != Never && c.key != nil && c.limit.algorithm == Concurrency {
			// Polls fall on a common beat, so that many waiters make one batch.
			wait = max(min(wait, leasePoll-r.now%leasePoll, left), c.lockedUntil-r.now)
		}
		sleep = max(sleep, wait)
	}
	return sleep, left > 0 && sleep <= left
}

// describe fills in the numbers of the limit that matters most, and returns its claim.
func (r *run) describe(d *Decision) *claim {
	var best *claim
	bestRank := Never
	for i := range r.claims {
		c := &r.claims[i]
		limit, remaining := c.numbers()
		rank := remaining
		switch {
		case d.Limited && c.wait == Never:
			rank = -Never
		case d.Limited:
			rank = -RoundUp(c.wait, time.Millisecond)
		case c.unlimited():
			rank = Never - 1
		}
		if rank < bestRank {
			best, bestRank, d.Limit, d.Remaining = c, rank, limit, remaining
		}
	}
	if d.Which = best.which; best.key != nil {
		d.Reset = best.resetIn()
	}
	return best
}

func (c *claim) numbers() (limit, remaining int64) {
	switch {
	case c.key != nil:
		return c.limit.capacity, c.remaining()
	case c.unlimited():
		return -1, -1
	default:
		return 0, 0
	}
}
