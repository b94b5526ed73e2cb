//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"throttled/integration/robustness/model"
	"throttled/integration/robustness/rig"
)

// shortPause is brief enough that the leader keeps its lease, and has grants that are not yet committed whenever it fails.
const shortPause = 25 * time.Millisecond

// A shortSlot is the place of one short group that is in use.
type shortSlot struct {
	period time.Duration
	// mixed says that the group also gets calls that must wait for a commit.
	mixed bool
	// number tells apart slots that are otherwise the same.
	number int
}

// There are few slots, so that calls soon meet each other's writes. A group
// lasts less than a second, so only a briefer period expires without a fault.
var (
	pureSlots  = []shortSlot{{period: time.Second}, {period: time.Second, number: 1}, {period: 150 * time.Millisecond}}
	mixedSlots = []shortSlot{{period: time.Second, mixed: true}, {period: time.Second, mixed: true, number: 1}}
)

// shortLimits are the keys whose grants a leader may answer before they are committed. It is safe for concurrent use.
type shortLimits struct {
	clock  *model.Clock
	meters []*model.Meter

	mutex  sync.Mutex
	active map[shortSlot]*model.ShortGroup
	// groups are all that have been used, and mixed those of them that may have lasting writes.
	groups, mixed []*model.ShortGroup
}

func newShortLimits(start time.Time, upsets *model.Upsets) *shortLimits {
	clock := model.NewClock(start, upsets)
	return &shortLimits{clock: clock, meters: model.NewShortMeters(clock), active: map[shortSlot]*model.ShortGroup{}}
}

func (s *shortLimits) group(slot shortSlot, random *rand.Rand) *model.ShortGroup {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if g := s.active[slot]; g != nil && !g.Spent() {
		return g
	}
	g := model.NewShortGroup(fmt.Sprint("s", len(s.groups)), slot.period, random, s.clock)
	s.active[slot], s.groups = g, append(s.groups, g)
	if slot.mixed {
		s.mixed = append(s.mixed, g)
	}
	return g
}

// drawPure returns a call that never has to wait for another's commit, while the leader has its lease.
func (s *shortLimits) drawPure(random *rand.Rand) model.Call {
	if random.IntN(2) == 0 {
		return model.Pick(random, s.meters).Take()
	}
	return s.group(model.Pick(random, pureSlots), random).DrawShort(random)
}

// drawDependent returns a call that makes no lasting write, but may read one.
func (s *shortLimits) drawDependent(random *rand.Rand) model.Call {
	return s.group(model.Pick(random, mixedSlots), random).DrawShort(random)
}

// drawAny returns a call on a mixed group, for a pipeline that waits for a commit in any case.
func (s *shortLimits) drawAny(random *rand.Rand) model.Call {
	if random.IntN(3) == 0 {
		return s.drawDependent(random)
	}
	return s.group(model.Pick(random, mixedSlots), random).DrawLasting(random)
}

// judge adds the checked calls to the totals. The other checks rest on the clock, so they are made only if that is sound.
func (s *shortLimits) judge(t *totals) error {
	if _, err := s.clock.Check(); err != nil {
		return err
	}
	return errors.Join(checkAll(s.groups, &t.shortLived), checkAll(s.meters, &t.shortLived))
}

// takeShort sends single calls and short pipelines, and reads the cluster's time in half of them.
func (l *load) takeShort(ctx context.Context, c *client, draw func(*rand.Rand) model.Call, random *rand.Rand) {
	defer c.close()
	for sleep(ctx, upTo(random, 2*shortPause)) {
		if l.eased() || !c.connect() {
			continue
		}
		var calls []model.Call
		for range model.Pick(random, []int{1, 1, 2, 4}) {
			calls = append(calls, draw(random))
		}
		if random.IntN(2) == 0 {
			calls = append(calls, l.short.clock.Read())
		}
		c.send(calls)
	}
}

// contest takes from the same keys on a new leader and then on the one that it
// has deposed. Their period is so brief that the grants end before the old leader's horizon.
func (l *load) contest(successor, deposed *rig.Machine, random *rand.Rand) {
	const rounds, period = 4, 100 * time.Millisecond
	if l.kind != everything {
		return
	}
	c := &client{load: l, node: successor}
	defer c.close()
	for i := 0; i < rounds && c.connect(); i++ {
		g := l.short.group(shortSlot{period: period}, random)
		c.send([]model.Call{l.short.clock.Read()})
		if c.connect() {
			c.send([]model.Call{g.TakeBoth()})
		}
		l.sendAside(deposed, g.TakeBoth)
		time.Sleep(shortPause / 2)
	}
}
