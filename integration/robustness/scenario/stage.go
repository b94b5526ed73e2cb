//go:build linux

package scenario

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
)

// A stage is to a scenario what testing.T is to a test. Any goroutine may call
// report and expect; only the scenario's own may call the other methods.
type stage struct {
	// ctx ends with the scenario, or when the command is interrupted.
	ctx context.Context
	// binary is the server under test.
	binary string

	began    time.Time
	rigs     []*rig.Rig
	cleanups []func()

	mutex   sync.Mutex
	journal strings.Builder
	failed  bool
}

// perform runs one scenario and reports whether it passed. It keeps the logs of one that did not.
func perform(ctx context.Context, name, binary string) bool {
	fmt.Printf("%s: %s\n", name, scenarios[name].promise)
	ctx, cancel := context.WithCancel(ctx)
	s := &stage{ctx: ctx, binary: binary, began: time.Now()}
	var running sync.WaitGroup
	running.Go(func() { scenarios[name].run(s) }) // It has a goroutine of its own so that must can end it.
	running.Wait()
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	for _, r := range s.rigs {
		if err := r.Crashes(); err != nil {
			s.expect(false, "%v", err)
		}
	}
	verdict := "PASS"
	if s.failed {
		verdict = "FAIL"
		for _, r := range s.rigs {
			s.report("%s", r.KeepLogs(s.journal.String()))
		}
	}
	fmt.Printf("%s %s (%.0f s)\n\n", verdict, name, time.Since(s.began).Seconds())
	return !s.failed
}

// report prints a figure that has no bound, or a step.
func (s *stage) report(format string, args ...any) { s.print("", false, format, args...) }

// expect prints a figure with its verdict. If it does not hold, the scenario fails but goes on.
func (s *stage) expect(holds bool, format string, args ...any) {
	if holds {
		s.print("ok", false, format, args...)
	} else {
		s.print("FAIL", true, format, args...)
	}
}

// expectWithin is expect for a duration and its bound.
func (s *stage) expectWithin(what string, took, most time.Duration) {
	s.expect(took <= most, "%s: %v (at most %v)", what, took.Round(time.Millisecond), most)
}

func (s *stage) print(verdict string, fails bool, format string, args ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failed = s.failed || fails
	line := fmt.Sprintf("%6.1f s  %-4s  %s\n", time.Since(s.began).Seconds(), verdict, fmt.Sprintf(format, args...))
	fmt.Print(line)
	s.journal.WriteString(time.Now().Format("15:04:05.000 ") + line)
}

// must fails the scenario and ends it, if there is an error.
func (s *stage) must(err error) {
	if err != nil {
		s.expect(false, "%v", err)
		runtime.Goexit()
	}
}

// cleanup has a function called when the scenario has ended. The last to be added is called first.
func (s *stage) cleanup(do func()) { s.cleanups = append(s.cleanups, do) }

// sleep ends the scenario if the command is interrupted.
func (s *stage) sleep(d time.Duration) {
	select {
	case <-s.ctx.Done():
		s.must(s.ctx.Err())
	case <-time.After(d):
	}
}

// start launches a cluster of the server under test, and returns it with its leader once it is healthy.
func (s *stage) start(options rig.Options) (*rig.Rig, *rig.Machine) {
	options.Config.Binary = s.binary
	r, err := rig.Start(options)
	s.rigs = append(s.rigs, r)
	s.cleanup(r.Close)
	s.must(err)
	leader, err := r.Leader()
	s.must(err)
	return r, leader
}

// dial opens a connection that is closed when the scenario ends.
func (s *stage) dial(m *rig.Machine) *harness.Conn {
	conn, err := m.Dial()
	s.must(err)
	s.cleanup(func() { _ = conn.Close() })
	return conn
}

// do runs one command, and ends the scenario if the reply is an error.
func (s *stage) do(m *rig.Machine, args ...string) harness.Reply {
	reply, err := m.Do(args...)
	s.must(err)
	s.must(reply.Err())
	return reply
}
