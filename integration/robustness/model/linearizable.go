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
)

// ErrBreach marks answers that break a promise, as against a run that went wrong in another way.
var ErrBreach = errors.New("a promise is broken")

const checkTimeout = 2 * time.Minute

// An event is a finished call in the history of a group whose state is an S.
type event[S comparable] interface {
	fmt.Stringer
	result() Result
	// Step runs the call, and reports whether it could have had its replies.
	Step(*S) bool
}

// flushesAmong returns the tries at FLUSHALL that may have been applied after the first of the calls was sent.
func flushesAmong[E interface{ result() Result }](history []E, upsets *Upsets) []Result {
	if len(history) == 0 {
		return nil
	}
	first := forever
	for _, e := range history {
		first = min(first, e.result().Sent)
	}
	return upsets.flushesSince(first)
}

var hashSeed = maphash.MakeSeed()

// linearize looks for one order of the calls that agrees with real time and, from the zero S on, with their replies.
func linearize[S comparable, E event[S]](name string, history []E) error {
	specification := porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(before, input, _ any) (bool, any) {
			s := before.(S)
			if !input.(E).Step(&s) {
				return false, nil
			}
			return true, s
		},
		Hash: func(s any) uint64 { return maphash.Comparable(hashSeed, s.(S)) },
	}
	slices.SortFunc(history, func(a, b E) int { return cmp.Compare(a.result().Sent, b.result().Sent) })
	operations := make([]porcupine.Operation, len(history))
	for i, e := range history {
		r := e.result()
		operations[i] = porcupine.Operation{Input: e, Call: int64(r.Sent), Return: int64(r.Received)}
		if r.InDoubt() { // it may land at any later time, and after all else is as good as never
			operations[i].Return = math.MaxInt64
		}
	}
	switch porcupine.CheckOperationsTimeout(specification, operations, checkTimeout) {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		_, info := porcupine.CheckOperationsVerbose(specification, operations, checkTimeout)
		return fmt.Errorf("%w: the history of %s is not linearizable: %s", ErrBreach, name, explain[S](history, info))
	default:
		return fmt.Errorf("the history of %s could not be checked in %v", name, checkTimeout)
	}
}

// explain writes out the longest order that works, then the calls that are left, and names the first of those.
func explain[S comparable, E event[S]](history []E, info porcupine.LinearizationInfo) string {
	var order []int
	for _, partial := range info.PartialLinearizations()[0] {
		if len(partial) > len(order) {
			order = partial
		}
	}
	var text strings.Builder
	var s S
	for _, i := range order {
		history[i].Step(&s)
		fmt.Fprintf(&text, "%v    %v\n", history[i], s)
	}
	text.WriteString("\nNo order goes further. These are left:\n")
	var stuck event[S]
	for i, e := range history {
		if slices.Contains(order, i) {
			continue
		}
		fmt.Fprintln(&text, e)
		if !e.result().InDoubt() && (stuck == nil || e.result().Received < stuck.result().Received) {
			stuck = e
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
