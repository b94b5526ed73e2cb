// Package model owns what is asked of a cluster under faults, and the verdict
// on its answers. It follows the documented commands and shares no code with
// the engine.
package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"throttled/integration/harness"
)

// A Call is one command, or one transaction, on its way to a node.
type Call struct {
	Commands [][]string
	// Finish must be called once, whatever became of the call.
	Finish func(Result)
}

// asTransaction splits commands into words, and puts several between MULTI and EXEC.
func asTransaction(commands []string) (wire [][]string) {
	if len(commands) > 1 {
		commands = slices.Concat([]string{"MULTI"}, commands, []string{"EXEC"})
	}
	for _, text := range commands {
		wire = append(wire, strings.Fields(text))
	}
	return wire
}

// A Result is what the client saw of a Call.
type Result struct {
	// Reply is that of the last command: the zero value if the connection failed first.
	Reply harness.Reply
	// Sent and Received are read from one monotonic clock, before and after.
	Sent, Received time.Duration
	Node           int
}

// Refused reports whether the call has certainly not been applied.
func (r Result) Refused() bool { return r.Reply.IsError("TRYAGAIN") }

// InDoubt reports whether the call may have been applied, or may yet be.
func (r Result) InDoubt() bool { return r.Reply.Kind == 0 || r.Reply.IsError("UNCERTAIN") }

// Answered reports whether the reply is the call's own.
func (r Result) Answered() bool { return !r.Refused() && !r.InDoubt() }

func (r Result) result() Result { return r }

// replies returns one reply for each command of a call that has that many.
func (r Result) replies(commands int) []harness.Reply {
	if commands == 1 {
		return []harness.Reply{r.Reply}
	}
	return r.Reply.Elems
}

// describe returns the line of a history for the call with that text.
func (r Result) describe(call string) string {
	reply := r.Reply.String()
	if r.Reply.Kind == 0 {
		reply = "(lost)"
	}
	return fmt.Sprintf("%9.4f %9.4f node %d: %s -> %s", r.Sent.Seconds(), r.Received.Seconds(), r.Node, call, reply)
}
