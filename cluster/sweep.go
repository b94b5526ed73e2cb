package cluster

import (
	"context"
	"time"

	"throttled/cluster/internal/clock"
	"throttled/engine"
	"throttled/engine/call"
)

const (
	sweepInterval = 500 * time.Millisecond
	// sweepSlice is how long the sweeper works before it sleeps for as long.
	// On one core, the network is polled only during those sleeps.
	sweepSlice = 500 * time.Microsecond
)

// sweep frees the expired records of every shard. Some expiries need a write, which must be
// replicated, so the engine returns calls for them and sweep passes those to run.
func sweep(ctx context.Context, e *engine.Engine, now int64, run func(*call.Batch)) {
	var followUps call.Batch
	rested := clock.Uptime()
	for step := 0; step < engine.Shards && ctx.Err() == nil; step++ {
		e.Sweep(step, now, &followUps)
		if len(followUps.Calls) > 0 {
			run(&followUps)
			followUps.Reset()
		}
		if clock.Uptime()-rested > sweepSlice {
			time.Sleep(sweepSlice)
			rested = clock.Uptime()
		}
	}
}
