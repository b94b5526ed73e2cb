package engine

import "fmt"

// Code is the first word of an error on the wire: what a client may do about it.
type Code string

// The codes that a call can fail with.
const (
	Invalid   Code = "ERR"       // bad arguments
	NoRule    Code = "NORULE"    // no limit was given and no rule matches
	NoMemory  Code = "OOM"       // the call needs memory past the cap
	TryAgain  Code = "TRYAGAIN"  // certainly not applied
	Uncertain Code = "UNCERTAIN" // perhaps applied
)

// Error is why a call was not decided. A denial is a result, never an Error.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return string(e.Code) + " " + e.Text }

// Invalidf returns the error for bad arguments.
func Invalidf(format string, args ...any) *Error {
	return &Error{Invalid, fmt.Sprintf(format, args...)}
}

var (
	errNoMemory    = &Error{NoMemory, "the memory cap is reached and this call needs more: raise --max-memory, or wait for keys to expire"}
	errHeldUp      = &Error{TryAgain, "an earlier call of this connection is waiting"}
	errDebt        = Invalidf("this would leave a debt that takes more than 100 years to repay")
	errUsage       = Invalidf("this would leave more than 10^18 units used")
	errManyLimits  = Invalidf("a key holds at most %d limits at once", MaxLimits)
	errTwoNumbers  = Invalidf("one limit of one key is given twice, with different numbers")
	errTwoLeases   = Invalidf("one concurrency limit of one key is given twice, with different lease names")
	errNeedsLease  = Invalidf("concurrency needs LEASE name, to release or renew it by")
	errTokenReused = Invalidf("this ID was already used with other arguments: use a new token for a new call")
)
