package model

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"throttled/integration/harness"
)

// ErrBreach marks answers that break a promise, as against a run that went wrong in another way.
var ErrBreach = errors.New("a promise is broken")

const checkTimeout = 2 * time.Minute

type operation struct {
	commands []command
	Result
}

func (o *operation) String() string {
	reply := o.Reply.String()
	if o.Reply.Kind == 0 {
		reply = "(lost)"
	}
	return fmt.Sprintf("%9.4f %9.4f node %d: %s -> %s", o.Sent.Seconds(), o.Received.Seconds(), o.Node, join(o.commands, "; ", command.String), reply)
}

// step runs an operation, and reports whether it could have had its replies.
func (o *operation) step(s *state) bool {
	replies, inDoubt := o.Reply.Elems, o.InDoubt()
	if len(o.commands) == 1 {
		replies = []harness.Reply{o.Reply}
	}
	for i, c := range o.commands {
		if expected := s.run(c); !inDoubt && (len(replies) != len(o.commands) || !expected(replies[i])) {
			return false
		}
	}
	return true
}

var hashSeed = maphash.MakeSeed()

var specification = porcupine.Model{
	Init: func() any { return state{} },
	Step: func(before, input, _ any) (bool, any) {
		s := before.(state)
		if !input.(*operation).step(&s) {
			return false, nil
		}
		return true, s
	},
	Hash: func(s any) uint64 { return maphash.Comparable(hashSeed, s.(state)) },
}

// Check looks for one order of the group's calls that agrees with the model and
// with real time, and returns how many it has placed. Every call must have finished.
func (g *Group) Check() (checked int, err error) {
	own := len(g.history)
	if own == 0 {
		return 0, nil
	}
	bySending := func(a, b operation) int { return cmp.Compare(a.Sent, b.Sent) }
	for _, result := range g.upsets.flushesSince(slices.MinFunc(g.history, bySending).Sent) {
		g.history = append(g.history, operation{[]command{{verb: flush}}, result})
	}
	slices.SortFunc(g.history, bySending)
	history := make([]porcupine.Operation, len(g.history))
	for i := range g.history {
		o := &g.history[i]
		history[i] = porcupine.Operation{Input: o, Call: int64(o.Sent), Return: int64(o.Received)}
		if o.InDoubt() { // it may land at any later time, and after all else is as good as never
			history[i].Return = math.MaxInt64
		}
	}
	switch porcupine.CheckOperationsTimeout(specification, history, checkTimeout) {
	case porcupine.Ok:
		return own, nil
	case porcupine.Illegal:
		return 0, fmt.Errorf("%w: the history of %s is not linearizable: %s", ErrBreach, g.Name, g.explain(history))
	default:
		return 0, fmt.Errorf("the history of %s could not be checked in %v", g.Name, checkTimeout)
	}
}

// explain writes out the longest order that works, then the calls that are left, and names the first of those.
func (g *Group) explain(history []porcupine.Operation) string {
	_, info := porcupine.CheckOperationsVerbose(specification, history, checkTimeout)
	var order []int
	for _, partial := range info.PartialLinearizations()[0] {
		if len(partial) > len(order) {
			order = partial
		}
	}
	var text strings.Builder
	var s state
	for _, i := range order {
		g.history[i].step(&s)
		fmt.Fprintf(&text, "%v    used %v leases %v\n", &g.history[i], s.used, s.leases)
	}
	text.WriteString("\nNo order goes further. These are left:\n")
	var stuck *operation
	for i := range g.history {
		if o := &g.history[i]; !slices.Contains(order, i) {
			fmt.Fprintln(&text, o)
			if !o.InDoubt() && (stuck == nil || o.Received < stuck.Received) {
				stuck = o
			}
		}
	}
	file, err := os.CreateTemp("", "throttled-history-*.txt")
	if err != nil {
		return text.String()
	}
	defer file.Close()
	_, _ = file.WriteString(text.String())
	return fmt.Sprintf("nothing explains\n%v\n(the whole of it is in %s)", stuck, file.Name())
}
