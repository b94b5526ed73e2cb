// Package limiter asks throttled whether a call may go ahead. It owns what the
// HTTP middleware and the gRPC interceptor share: the time-out, the retries and
// the choice of what an outage means.
package limiter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	timeout  = 500 * time.Millisecond // for each attempt
	attempts = 3
	maxDelay = "500ms" // a call due within this time is delayed, not denied
)

// OnOutage says what happens to calls while throttled gives no decision.
type OnOutage string

const (
	FailOpen   OnOutage = "open"   // let them through unlimited
	FailClosed OnOutage = "closed" // refuse them
)

// A Decision is throttled's answer to one call.
type Decision struct {
	Allowed bool
	// Wait is how long to pause before going ahead, or, if the call is denied,
	// before trying again. It is negative if the call can never pass.
	Wait time.Duration
}

// A Limiter is safe for concurrent use.
type Limiter struct {
	// ChargeOnce sends an ID with each call, so that a retry is never charged
	// again. Set it, before the first call, for a quota where one unit matters.
	// It makes every call wait for the server's disk, which a call on a
	// per-second limit otherwise does not.
	ChargeOnce bool

	client   *redis.Client
	onOutage OnOutage
}

// New prepares connections to the server at a redis:// or rediss:// URL.
func New(url string, onOutage OnOutage) (*Limiter, error) {
	if onOutage != FailOpen && onOutage != FailClosed {
		return nil, fmt.Errorf("choose %q or %q for outages, not %q", FailOpen, FailClosed, onOutage)
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		// The parser's own message may quote the URL, password and all.
		return nil, errors.New("the limiter's URL is not like redis://:password@host:port")
	}
	options.ContextTimeoutEnabled = true
	options.MaxRetries, options.DialerRetries = -1, 1 // take does the retrying
	return &Limiter{client: redis.NewClient(options), onOutage: onOutage}, nil
}

// Take charges one call to key, under the server's rule for that key. It
// returns an error only when there is no decision and the limiter fails closed.
//
// The end of ctx does not cut the question short; the time-outs above bound it.
// A caller controls ctx, by hanging up or by setting a short deadline. If that
// counted as an outage, any caller could get past a limiter that fails open.
func (l *Limiter) Take(ctx context.Context, key string) (Decision, error) {
	decision, err := l.take(context.WithoutCancel(ctx), key)
	if err != nil {
		slog.Warn("no decision from the rate limiter", "error", err, "failing", l.onOutage)
		if l.onOutage == FailOpen {
			return Decision{Allowed: true}, nil
		}
	}
	return decision, err
}

func (l *Limiter) take(ctx context.Context, key string) (Decision, error) {
	command := []any{"CL.TAKE", key, "RESERVE", maxDelay}
	if l.ChargeOnce {
		command = append(command, "ID", rand.Text()) // the same for all attempts
	}
	for attempt := 1; ; attempt++ {
		attemptCtx, cancel := context.WithTimeout(ctx, timeout)
		reply, err := l.client.Do(attemptCtx, command...).Int64Slice()
		cancel()
		if err == nil {
			return Decision{Allowed: reply[0] == 0, Wait: time.Duration(reply[3]) * time.Millisecond}, nil
		}
		if attempt == attempts || !worthRetrying(err) {
			return Decision{}, err
		}
	}
}

func worthRetrying(err error) bool {
	var fromServer redis.Error
	return !errors.As(err, &fromServer) || redis.HasErrorPrefix(err, "TRYAGAIN") || redis.HasErrorPrefix(err, "UNCERTAIN")
}

// Pause waits out an allowed call's delay, unless ctx ends first.
func (d Decision) Pause(ctx context.Context) error {
	if d.Wait == 0 {
		return nil
	}
	select {
	case <-time.After(d.Wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// RetryAfter returns Wait in whole seconds, rounded up.
func (d Decision) RetryAfter() int { return int((d.Wait + time.Second - 1) / time.Second) }
