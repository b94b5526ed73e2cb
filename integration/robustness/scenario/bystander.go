//go:build linux

package scenario

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

const (
	bystanderPause = 10 * time.Millisecond
	// bystanderWait is the longest that another client's command may hold a bystander up, on quick links.
	bystanderWait = time.Second
)

// A bystander is an ordinary client with a key of its own, which takes one unit
// after another. Its limit never runs out, and is as a rule so long that each grant needs a commit.
type bystander struct {
	node        *rig.Machine
	key, period string
	// conn is nil after the connection has failed.
	conn *harness.Conn

	cancel  context.CancelFunc
	running sync.WaitGroup
	seen    experience
}

// experience is what a bystander saw.
type experience struct {
	grants, errors int
	firstError     error
	// longestWait is that of one call, and longestOutage the most time that passed without a grant.
	longestWait, longestOutage time.Duration
	firstTerm, lastTerm        string
}

var bystanders atomic.Int64

// watch starts a bystander on a node. It is connected by the time that watch returns.
func (s *stage) watch(m *rig.Machine) *bystander { return s.watchWithPeriod(m, "365d") }

func (s *stage) watchWithPeriod(m *rig.Machine, period string) *bystander {
	b := &bystander{node: m, key: fmt.Sprint("bystander:", bystanders.Add(1)), period: period, conn: s.dial(m)}
	b.seen.firstTerm = b.term()
	ctx, cancel := context.WithCancel(s.ctx)
	b.cancel = cancel
	b.running.Go(func() { b.run(ctx) })
	s.cleanup(b.running.Wait)
	return b
}

func (b *bystander) run(ctx context.Context) {
	defer b.hangUp()
	for lastGrant := time.Now(); ctx.Err() == nil; time.Sleep(bystanderPause) {
		sent := time.Now()
		err := b.take()
		b.seen.longestWait = max(b.seen.longestWait, time.Since(sent))
		b.seen.longestOutage = max(b.seen.longestOutage, time.Since(lastGrant))
		if err != nil {
			b.seen.errors++
			b.seen.firstError = cmp.Or(b.seen.firstError, err)
			continue
		}
		b.seen.grants++
		lastGrant = time.Now()
	}
	b.seen.lastTerm = b.term()
}

func (b *bystander) take() (err error) {
	if b.conn == nil {
		b.conn, err = b.node.Dial()
		if err != nil {
			return err
		}
	}
	reply, err := b.conn.Do("CL.TAKE", b.key, "fixed-window", "1000000000", b.period)
	if err != nil {
		b.hangUp()
		return err
	}
	if !reply.Matches("0 ...") {
		return fmt.Errorf("%v", reply)
	}
	return nil
}

// term uses the bystander's own connection, since a crowded node may refuse another. It is "" if that has failed.
func (b *bystander) term() string {
	if b.conn == nil {
		return ""
	}
	info, _ := b.conn.Info()
	return info["raft_term"]
}

func (b *bystander) hangUp() {
	if b.conn != nil {
		_ = b.conn.Close()
		b.conn = nil
	}
}

// stop waits for the call that is under way.
func (b *bystander) stop() experience {
	b.cancel()
	b.running.Wait()
	return b.seen
}

// expectServed stops the bystanders. Each must have had only grants, and none after a longer wait than most.
func (s *stage) expectServed(most time.Duration, bystanders ...*bystander) {
	for _, b := range bystanders {
		seen := b.stop()
		text := fmt.Sprintf("a bystander on %v had %d grants and %d errors", b.node, seen.grants, seen.errors)
		if seen.errors > 0 {
			text += fmt.Sprintf(", first %q", seen.firstError)
		}
		s.expect(seen.errors == 0 && seen.grants > 0, "%s", text)
		s.expectWithin("its longest wait", seen.longestWait, most)
	}
}

// expectUndisturbed is expectServed, and there must have been no election either.
func (s *stage) expectUndisturbed(most time.Duration, bystanders ...*bystander) {
	s.expectServed(most, bystanders...)
	for _, b := range bystanders {
		s.expect(b.seen.lastTerm == b.seen.firstTerm, "the term on %v was %q and is %q", b.node, b.seen.firstTerm, b.seen.lastTerm)
	}
}
