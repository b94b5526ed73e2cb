//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"throttled/integration/harness"
	"throttled/integration/robustness/rig"
	"throttled/internal/fault/script"
)

const offlinePoint = "refound.begun"

func TestInterruptedRestoreAndRecoveryCanBeRunAgain(t *testing.T) {
	binary, scratch := harness.Binary(t, "faults"), t.TempDir()
	backup, scriptPath := filepath.Join(scratch, "backup"), filepath.Join(scratch, "script")
	s := harness.Start(t, harness.Config{})
	s.Client(t).Expect("CL.TAKE kept fixed-window 10 365d COST 3", "0 10 7 ...")
	harness.Output(t, harness.Command(nil, binary, "backup", "--from", s.Addr, backup))

	for _, point := range []string{offlinePoint, "snapshot.written", "snapshot.renamed"} {
		harness.Check(t, script.Script{CrashAt: point}.Write(scriptPath))
		directory := filepath.Join(scratch, point)
		for _, args := range [][]string{{"restore", "--data-dir", directory, backup}, {"recover", "--data-dir", directory}} {
			s.Kill()
			s.DataDir = directory
			output, _ := harness.Run(t, harness.Command([]string{script.Variable + "=" + scriptPath}, binary, args...))
			if !strings.Contains(output, script.Reached(point)) {
				t.Fatalf("%s does not reach %s: %s", args[0], point, output)
			}
			if err := s.Start(); err == nil || !strings.Contains(rig.LastLine(s.Log()), "interrupted") {
				t.Fatalf("after %s crashed at %s, starting gives %v", args[0], point, err)
			}
			harness.Output(t, harness.Command(nil, binary, args...))
			harness.Check(t, s.Start())
			s.Client(t).Expect("CL.PEEK kept fixed-window 10 365d", "0 10 7 ...")
		}
	}
}
