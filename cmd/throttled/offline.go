package main

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"throttled/cluster"
	"throttled/engine"
	"throttled/engine/rules"
	"throttled/internal/watch"
)

// This file is the subcommands that need no running server.

type restoreCommand struct {
	File *os.File `arg:"" help:"A file that backup wrote, or - for standard input."`
}

func (c restoreCommand) Run(f *flags, logger *slog.Logger) error {
	stats, err := cluster.Restore(f.DataDir, c.File, logger)
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", c.File.Name(), err)
	}
	return reportNewCluster("restored", f.DataDir, stats)
}

type recoverCommand struct{}

func (recoverCommand) Run(f *flags, logger *slog.Logger) error {
	stats, err := cluster.Recover(f.DataDir, logger)
	if err != nil {
		return err
	}
	return reportNewCluster("recovered", f.DataDir, stats)
}

func reportNewCluster(verb, directory string, stats engine.Stats) error {
	_, err := fmt.Printf("%s %d keys and %d rules in %s, as a new cluster of one: start it, and any other members with empty data directories\n",
		verb, stats.Keys, stats.Rules, directory)
	return err
}

type checkRulesCommand struct {
	File string `arg:"" help:"The rules file."`
}

func (c checkRulesCommand) Run() error {
	text, err := watch.ReadFile(c.File, rules.MaxFile)
	if err != nil {
		return err
	}
	file, lines, invalid := rules.ReadFile(text, time.Now().UnixNano())
	if invalid != nil {
		return fmt.Errorf("%s: %w", c.File, invalid)
	}
	for _, line := range lines {
		fmt.Println(line)
	}
	_, err = fmt.Printf("# digest %s\n# OK: %d rules\n", file.Digest, len(lines))
	return err
}
