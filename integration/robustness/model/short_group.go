package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// A short group has two keys with a short period, and then one with a long period.
	shortKeys = 2
	longKey   = shortKeys
	// shortGroupCount is the largest count of a sliding log, and maxCharges how many powers of two fit in it together.
	shortGroupCount = 1_000_000
	maxCharges      = 19
	// longKeyCount is so much larger that an AND always describes its short key.
	longKeyCount  = 1_000_000_000
	maxShortCalls = 60
	// maxPeeksInFlight bounds the peeks that are judged. An outage piles them up, and each doubles what the checker may have to try.
	maxPeeksInFlight = 3
)

// A ShortGroup is two keys whose grants are so short-lived that a leader may
// answer them before they are committed, and one key whose grants last.
//
// No limit runs out, and each call has a power of two of its own as its cost.
// So the remaining count of a reply says exactly which calls it has seen.
// A ShortGroup is safe for concurrent use.
type ShortGroup struct {
	Name       string
	period     time.Duration
	algorithms [shortKeys]algorithm
	clock      *Clock

	mutex             sync.Mutex
	calls, charges    int
	inFlight, inDoubt int
	peeksInFlight     int
	history           []*shortOperation
}

// A shortCommand is a take, a peek, a del or a flush.
type shortCommand struct {
	verb   verb
	keys   []int
	withID bool
}

// NewShortGroup draws the algorithms of a group. Buckets are left to the meters, since they give a cost back bit by bit.
func NewShortGroup(name string, period time.Duration, random *rand.Rand, clock *Clock) *ShortGroup {
	g := &ShortGroup{Name: name, period: period, clock: clock}
	for i := range g.algorithms {
		g.algorithms[i] = Pick(random, []algorithm{fixedWindow, slidingLog, slidingWindow, concurrency})
	}
	return g
}

// Spent reports whether a fresh group should take this one's place.
func (g *ShortGroup) Spent() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.charges == maxCharges || g.calls >= maxShortCalls || g.inDoubt >= maxUnsettled
}

// DrawShort returns a call that makes no lasting write.
func (g *ShortGroup) DrawShort(random *rand.Rand) Call {
	key := random.IntN(shortKeys)
	one, other := shortCommand{keys: []int{key}}, shortCommand{keys: []int{1 - key}}
	return g.call(Pick(random, [][]shortCommand{
		{one}, {one}, {one},
		{{verb: peek, keys: one.keys}},
		{{keys: []int{key, 1 - key}}},
		{one, other},
	})...)
}

// DrawLasting returns a call that changes a short key, and must be committed before anyone is told of that.
func (g *ShortGroup) DrawLasting(random *rand.Rand) Call {
	key := random.IntN(shortKeys)
	short, long, deletion := shortCommand{keys: []int{key}}, shortCommand{keys: []int{longKey}}, shortCommand{verb: del, keys: []int{key}}
	return g.call(Pick(random, [][]shortCommand{
		{{keys: []int{key, longKey}}},
		{{keys: []int{longKey, key}}},
		{short, long},
		{long, short},
		{{keys: short.keys, withID: true}},
		{deletion},
		{deletion, long},
	})...)
}

// TakeBoth returns a call that charges and shows both short keys.
func (g *ShortGroup) TakeBoth() Call {
	return g.call(shortCommand{keys: []int{0}}, shortCommand{keys: []int{1}})
}

// Audit returns a call that shows which lasting calls have been kept.
func (g *ShortGroup) Audit() Call { return g.call(shortCommand{verb: peek, keys: []int{longKey}}) }

// call is one command, or a transaction of several. A group that can bear no more writes gets a peek instead.
func (g *ShortGroup) call(commands ...shortCommand) Call {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.charges == maxCharges || g.inFlight+g.inDoubt >= maxUnsettled {
		commands = []shortCommand{{verb: peek, keys: commands[0].keys[:1]}}
	}
	o := &shortOperation{group: g, commands: commands}
	writes := commands[0].verb != peek
	g.calls++
	switch {
	case writes:
		o.cost = 1 << g.charges
		g.charges++
		g.inFlight++
	case g.peeksInFlight == maxPeeksInFlight:
		return Call{asTransaction(o.texts()), func(Result) {}}
	default:
		g.peeksInFlight++
	}
	return Call{asTransaction(o.texts()), func(r Result) {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		if writes {
			g.inFlight--
		} else {
			g.peeksInFlight--
		}
		if writes && r.InDoubt() {
			g.inDoubt++
		}
		// A refused call is left out, so any reply that shows its cost makes the history wrong.
		if r.Answered() || writes && r.InDoubt() {
			o.Result = r
			g.history = append(g.history, o)
		}
	}}
}

func (g *ShortGroup) keyName(key int) string { return fmt.Sprintf("%s:%d", g.Name, key) }

func (g *ShortGroup) clause(key int, cost callSet) string {
	if key == longKey {
		return fmt.Sprintf("%s %s %d %s COST %d", g.keyName(key), fixedWindow, longKeyCount, period, cost)
	}
	return fmt.Sprintf("%s %s %d %v LEASE %d COST %[5]d", g.keyName(key), g.algorithms[key], shortGroupCount, g.period, cost)
}

func (g *ShortGroup) text(c shortCommand, cost callSet) string {
	switch c.verb {
	case flush:
		return command{verb: flush}.String()
	case del:
		return "DEL " + g.keyName(c.keys[0])
	case peek:
		return "CL.PEEK " + g.clause(c.keys[0], 1)
	}
	text := "CL.TAKE " + join(c.keys, " AND ", func(key int) string { return g.clause(key, cost) })
	if c.withID {
		text += fmt.Sprint(" ID ", cost)
	}
	return text
}

// Check looks for one order of the group's calls that agrees with real time and
// with their replies, and returns how many it has placed. Every call must have finished.
func (g *ShortGroup) Check() (checked int, err error) {
	history := slices.Clone(g.history)
	for _, result := range flushesAmong(history, g.clock.upsets) {
		history = append(history, &shortOperation{group: g, commands: []shortCommand{{verb: flush}}, Result: result})
	}
	for _, o := range history {
		o.decided = span{g.clock.earliest(o.Result), g.clock.latest(o.Result)}
	}
	return len(g.history), linearize[shortState](g.Name, history)
}
