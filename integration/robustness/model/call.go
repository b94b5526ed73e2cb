// Package model owns what is asked of a cluster under faults, and the verdict
// on its answers. It follows the documented commands and shares no code with
// the engine.
package model

import (
	"time"

	"throttled/integration/harness"
)

// A Call is one command, or one transaction, on its way to a node.
type Call struct {
	Commands [][]string
	// Finish must be called once, whatever became of the call.
	Finish func(Result)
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
