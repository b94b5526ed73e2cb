package load

import (
	"context"
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// replyTimeout is how long a server may leave a batch unanswered.
const replyTimeout = 30 * time.Second

// A Shape describes traffic in all but its amount: the calls, the keys and the connections.
// Each connection writes Depth calls
// at once, and reads all their replies before it writes again.
type Shape struct {
	Script      Script
	Keys        Keys
	Connections int
	Depth       int
}

// Endless is a number of calls that no run reaches.
const Endless = math.MaxInt

// A Generator holds open connections to one server.
type Generator interface {
	// Run sends that many calls, rounded up to a whole batch, or fewer if ctx
	// is done first. It then waits for the replies that are due.
	// An error reply ends it, and leaves the Generator fit only for Close.
	Run(ctx context.Context, calls int) (Result, error)
	Close()
}

// A Result describes one run.
type Result struct {
	Calls, Denied int
	// Elapsed runs until the run was told to stop, and Polling is the part of
	// it that the generator spent spinning. The wait for the last replies is
	// left out, of latencies too: the last WAITAOF can take Redis a second.
	Elapsed, Polling time.Duration

	inTime  int // the calls answered within Elapsed
	latency *hdrhistogram.Histogram
}

func newResult() Result {
	return Result{latency: hdrhistogram.New(1, int64(time.Hour), 3)}
}

// record takes a batch's times from the start of the run.
func (r *Result) record(calls, denied int, due, answered time.Duration) error {
	if r.stopped() {
		answered = max(due, r.Elapsed)
	}
	r.Calls += calls
	r.Denied += denied
	return r.latency.RecordValue(int64(answered - due))
}

// stop marks the end of Elapsed. Only the first call counts.
func (r *Result) stop(elapsed time.Duration) {
	if !r.stopped() {
		r.Elapsed, r.inTime = elapsed, r.Calls
	}
}

func (r *Result) stopped() bool { return r.Elapsed > 0 }

// Rate is the calls answered in a second.
func (r *Result) Rate() float64 { return float64(r.inTime) / r.Elapsed.Seconds() }

// Latency is a percentile, up to 100, of the time from when a batch was due
// to its last reply.
func (r *Result) Latency(percentile float64) time.Duration {
	return time.Duration(r.latency.ValueAtPercentile(percentile))
}
