package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"throttled/integration/harness"
)

// A callSet is some calls of a short group, as the sum of their costs.
type callSet uint32

// shortState is what each key of a short group holds. The zero value is a fresh group.
type shortState [shortKeys + 1]struct {
	// shown are the calls in the last reply that described the key, and added those that have charged it since.
	shown, added callSet
}

func (s shortState) String() string {
	return fmt.Sprintf("held %#x %#x %#x", s[0].shown|s[0].added, s[1].shown|s[1].added, s[longKey].shown|s[longKey].added)
}

type shortOperation struct {
	group    *ShortGroup
	commands []shortCommand
	// cost is what each of its takes charges.
	cost callSet
	Result
	// decided bounds the cluster's time at which it ran.
	decided span
}

func (o *shortOperation) texts() (texts []string) {
	for _, c := range o.commands {
		texts = append(texts, o.group.text(c, o.cost))
	}
	return texts
}

func (o *shortOperation) String() string {
	return fmt.Sprintf("%s (cost %#x, cluster time %.4f to %.4f)", o.describe(strings.Join(o.texts(), "; ")), o.cost, o.decided.from.Seconds(), o.decided.to.Seconds())
}

// Step runs an operation, and reports whether it could have had its replies.
func (o *shortOperation) Step(s *shortState) bool {
	replies := o.replies(len(o.commands))
	if !o.InDoubt() && len(replies) != len(o.commands) {
		return false
	}
	for i, c := range o.commands {
		o.run(s, c)
		if !o.InDoubt() && !o.explains(s, c, replies[i]) {
			return false
		}
	}
	return true
}

func (o *shortOperation) run(s *shortState, c shortCommand) {
	switch c.verb {
	case flush:
		*s = shortState{}
	case del:
		s[c.keys[0]].shown, s[c.keys[0]].added = 0, 0
	case take:
		for _, key := range c.keys {
			s[key].added |= o.cost
		}
	}
}

// explains reports whether a command that has just run could have had the reply, and forgets what that shows to have expired.
func (o *shortOperation) explains(s *shortState, c shortCommand, reply harness.Reply) bool {
	switch c.verb {
	case flush:
		return acknowledged(reply)
	case del:
		return reply.Kind == harness.Integer
	}
	numbers := reply.Ints()
	if len(numbers) != 6 || numbers[0] != 0 || numbers[5] < 0 || numbers[5] >= int64(len(c.keys)) {
		return false
	}
	key, shown := c.keys[numbers[5]], callSet(numbers[1]-numbers[2])
	before := s[key]
	held := before.shown | before.added
	s[key].shown, s[key].added = shown, 0
	gone := held &^ shown
	switch {
	case shown&^held != 0 || c.verb == take && shown&o.cost == 0:
		return false
	case key == longKey:
		return gone == 0
	case !o.mayStillCount(shown, o.group.algorithms[key]):
		return false
	case gone == 0:
		return true
	case o.group.algorithms[key] == fixedWindow: // A window ends for all of its grants, one period after the first.
		return shown&before.shown == 0 && o.mayHaveExpired(gone) != 0
	}
	return o.mayHaveExpired(gone) == gone
}

// mayHaveExpired returns those of the calls that may have been decided a whole period before this one.
func (o *shortOperation) mayHaveExpired(calls callSet) (expired callSet) {
	for _, earlier := range o.group.history {
		if o.decided.to-earlier.decided.from >= o.group.period {
			expired |= earlier.cost & calls
		}
	}
	return expired
}

// mayStillCount reports whether none of the calls has certainly expired.
func (o *shortOperation) mayStillCount(calls callSet, a algorithm) bool {
	life := o.group.period
	if a == slidingWindow {
		const defaultSlices time.Duration = 10
		life += life / defaultSlices
	}
	return !slices.ContainsFunc(o.group.history, func(earlier *shortOperation) bool {
		return earlier.cost&calls != 0 && o.decided.from-life > earlier.decided.to
	})
}
