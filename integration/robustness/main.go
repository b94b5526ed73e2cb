//go:build linux

package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"throttled/integration/robustness/scenario"
)

// tuneRuntime is needed because this process is the nodes' disk and network
// too, which must not queue behind the checker or the garbage collector.
func tuneRuntime() {
	runtime.GOMAXPROCS(max(4, runtime.NumCPU()))
	debug.SetGCPercent(200)
}

func main() {
	tuneRuntime()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var commands struct {
		Faults    campaign         `cmd:"" help:"Run clusters under faults until every target is reached, and print the totals."`
		Breakages breakagesCommand `cmd:"" help:"Break the server on purpose, and fail unless each breakage is caught."`
		Scenarios scenario.Command `cmd:"" help:"Run slow or timed scenarios, and print what each measured."`
		Soak      soak             `cmd:"" help:"Run a cluster with keys coming and going, and fail if anything grows."`
	}
	parsed := kong.Parse(&commands, kong.Vars{"progress": progressBound.String()}, kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
