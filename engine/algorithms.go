package engine

// Algorithm is a way of counting. Its values are stored: add new ones at the end.
type Algorithm uint8

// The algorithms. Throttle is the token bucket of CL.THROTTLE, which has a state of its own.
// The buckets come first, and are told from the rest by that.
const (
	Throttle Algorithm = iota
	TokenBucket
	LeakyBucket
	FixedWindow
	SlidingLog
	SlidingWindow
	SlidingCounter
	Concurrency
	algorithmCount
)

func (a Algorithm) String() string { return algorithms[a].name }

// step is all that an algorithm has to say. Each method is a function of the
// state alone, which carries the limit and the time. Looking, taking, AND,
// WAIT, RESERVE, ADJUST and PENALTY are written once, over these.
type step interface {
	// settle brings a stored state up to now. It was left under the numbers
	// in old, which is s.limit itself if they have not changed.
	settle(s *state, old *Limit) *Error
	// wait returns the least time, from earliest on, until cost passes or can
	// be booked at most slack ahead. The cost is within the limit's capacity.
	wait(s *state, cost, earliest, slack int64) int64
	// charge takes cost, even into debt, and returns how long until it may go.
	charge(s *state, cost int64) (delay int64, err *Error)
	// refund gives back up to n units that were granted age ago, or the newest if Ageless.
	refund(s *state, n, age int64)
	// remaining returns the units that are free. It may be negative.
	remaining(s *state) int64
}

type algorithm struct {
	name string
	step step
	// options are those that it takes beyond PENALTY and PERCALL.
	options option
	// counters is how many of state.counters it keeps.
	counters int
	// logged says that it keeps a timeline.
	logged bool
	// books says that RESERVE can book a place in it.
	books bool
	// anyPeriod says that a key has one such state whatever the period.
	anyPeriod bool
	maxCount  int64
}

var algorithms = [algorithmCount]algorithm{
	Throttle:       {name: "throttle", step: bucket{}, counters: 1, anyPeriod: true, maxCount: MaxCount},
	TokenBucket:    {name: "token-bucket", step: bucket{}, options: optBurst | optWarmup, counters: 1, books: true, maxCount: MaxCount},
	LeakyBucket:    {name: "leaky-bucket", step: bucket{}, options: optQueue | optWarmup, counters: 1, books: true, maxCount: MaxCount},
	FixedWindow:    {name: "fixed-window", step: fixedWindow{}, options: optZone | optFrom, counters: 2, maxCount: MaxCount},
	SlidingLog:     {name: "sliding-log", step: slidingLog{}, logged: true, maxCount: maxExactCount},
	SlidingWindow:  {name: "sliding-window", step: slidingLog{}, options: optSlices, logged: true, maxCount: MaxCount},
	SlidingCounter: {name: "sliding-counter", step: slidingCounter{}, counters: 2, maxCount: MaxCount},
	Concurrency:    {name: "concurrency", step: concurrency{}, logged: true, anyPeriod: true, maxCount: maxExactCount},
}
