//go:build linux

// Package scenario has the cases that are too slow for the tests, or whose
// verdict is a timing. Each does one thing to real processes, prints what it
// measured, and passes or fails. They run one at a time, and need a quiet machine.
//
// To add one, call register from the init function of a file in this package.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"throttled/integration/harness"
)

type scenario struct {
	// promise says in a sentence what must hold.
	promise string
	run     func(*stage)
}

var scenarios = map[string]scenario{}

func register(name, promise string, run func(*stage)) {
	if _, taken := scenarios[name]; taken {
		panic("two scenarios are named " + name)
	}
	scenarios[name] = scenario{promise, run}
}

// Command is the command line that runs scenarios.
type Command struct {
	Only     *regexp.Regexp `arg:"" optional:"" help:"Run only the scenarios whose names match."`
	List     bool           `help:"Print the names, and run nothing."`
	Release1 bool           `name:"release-1" xor:"server" help:"Run release 1, built from the project's history."`
	Binary   string         `type:"existingfile" xor:"server" help:"Run this server, which must be built with the tag faults."`
}

func (c Command) binary() (string, error) {
	switch {
	case c.Release1:
		return harness.BuildRelease1()
	case c.Binary != "":
		return c.Binary, nil
	}
	return harness.Build("faults")
}

// Run returns an error that names the scenarios that failed.
func (c Command) Run(ctx context.Context) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(scenarios)), func(name string) bool {
		return c.Only != nil && !c.Only.MatchString(name)
	})
	if len(names) == 0 {
		return errors.New("no scenario has such a name")
	}
	if c.List {
		for _, name := range names {
			fmt.Printf("%-28s %s\n", name, scenarios[name].promise)
		}
		return nil
	}
	binary, err := c.binary()
	if err != nil {
		return err
	}
	var failed []string
	for _, name := range names {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !perform(ctx, name, binary) {
			failed = append(failed, name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("%d of %d scenarios failed: %s", len(failed), len(names), strings.Join(failed, ", "))
	}
	fmt.Printf("%d of %d scenarios passed\n", len(names), len(names))
	return nil
}
