package clock

import (
	"context"
	"time"
)

// Every calls work, with a pause before each call, until ctx ends.
func Every(ctx context.Context, interval time.Duration, work func()) {
	for Pause(ctx, interval) {
		work()
	}
}

// Pause sleeps, and reports false if ctx ends first.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
