// Package script is how a test tells a server built with the tag "faults" what
// to get wrong. Only that build and the tests import it.
package script

import (
	"encoding/json"
	"os"
	"time"
)

// Variable names the environment variable that has the path of the script.
const Variable = "FAULT_SCRIPT"

// RereadInterval is how often a server looks for a change of its script.
const RereadInterval = 50 * time.Millisecond

// A Script is read when the server starts, and again whenever it changes.
type Script struct {
	// Routes has, for a peer's address, the one to dial instead.
	Routes map[string]string
	// Skew is added to the wall clock.
	Skew time.Duration
	// Drift is the fraction by which the monotonic clock runs fast, or if negative slow. Timers keep their pace.
	Drift float64
	// CrashAt is a point at which the process dies as by kill -9.
	CrashAt string
	// HoldAt is a point that nothing gets past until the script changes.
	HoldAt string
}

// Reached is the line that the server logs when it crashes or holds at a point.
func Reached(point string) string { return "fault: reached " + point + "\n" }

// Write replaces the script at path in one step.
func (s Script) Write(path string) error {
	text, _ := json.Marshal(s) // strings and numbers always encode
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Read loads the script at path.
func Read(path string) (s Script, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	return s, err
}
