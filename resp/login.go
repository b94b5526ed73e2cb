package resp

import (
	"time"

	"throttled/engine/call"
	"throttled/internal/admission"
	"throttled/resp/internal/budget"
)

const (
	// loginTimeout is how long a client has for its TLS handshake and AUTH together.
	loginTimeout = 10 * time.Second
	// maxLoginCommands bounds the commands before AUTH, and so the replies that can pile up until then.
	maxLoginCommands = 100
	// loginBudget is the memory that all clients share, before AUTH, for commands that outgrow their first buffer.
	loginBudget = 8 << 20
)

var (
	errLoginTimeout  = &call.Error{Code: "NOAUTH", Text: "Authentication required within 10 s of connecting."}
	errLoginCommands = &call.Error{Code: "NOAUTH", Text: "Authentication required within the first 100 commands."}
	errEvicted       = call.Invalidf("max number of clients reached, and this connection had not authenticated")
)

// login bounds what a client can hold until it has proved who it is: its place among
// the clients, time, and memory. The zero value is that of a client who need not prove anything.
type login struct {
	place *admission.Place
	// timer is nil unless the client has yet to prove itself.
	timer    *time.Timer
	commands int
	memory   budget.Reservation
}

// begin starts the time that the client has, unless it is running already.
func (l *login) begin(disconnect func(*call.Error)) {
	if l.timer != nil || l.place == nil {
		return
	}
	l.timer = time.AfterFunc(loginTimeout, func() { disconnect(errLoginTimeout) })
	l.place.EvictableAfterGrace()
}

// end lifts the bounds. It reports false if the client has lost its place, or run out of time, just before.
func (l *login) end() (admitted bool) {
	l.commands = 0
	l.memory.Release()
	if l.timer == nil {
		return true
	}
	inTime := l.timer.Stop()
	l.timer = nil
	return inTime && l.place.Protect()
}

// countCommand reports whether the client may send one more command without having authenticated.
func (l *login) countCommand() bool {
	l.commands++
	return l.commands <= maxLoginCommands
}
