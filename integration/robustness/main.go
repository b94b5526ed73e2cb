//go:build linux

package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/alecthomas/kong"
)

// threads is far above the cores of a small machine. This process is the
// nodes' disk and network too, which must not queue behind the checker.
const threads = 8

func main() {
	runtime.GOMAXPROCS(max(threads, runtime.NumCPU()))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var commands struct {
		Faults    campaign         `cmd:"" help:"Run clusters under faults until every target is reached, and print the totals."`
		Breakages breakagesCommand `cmd:"" help:"Break the server on purpose, and fail unless each breakage is caught."`
		Soak      soak             `cmd:"" help:"Run a cluster with keys coming and going, and fail if anything grows."`
	}
	parsed := kong.Parse(&commands, kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(parsed.Run())
}
