package integration

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"throttled/integration/harness"
)

type usage struct {
	peakBytes int64 // resident
	cpu       time.Duration
}

// usageOf asks the kernel what a server has used. It has no answer outside
// Linux, or when the race detector inflates the figures.
func usageOf(t *testing.T, s *harness.Server) (usage, bool) {
	if runtime.GOOS != "linux" || harness.Race {
		return usage{}, false
	}
	var peakKiB, userTicks, systemTicks int64
	_, peak, _ := strings.Cut(readFile(t, fmt.Sprintf("/proc/%d/status", s.Pid())), "VmHWM:")
	stat := strings.Fields(readFile(t, fmt.Sprintf("/proc/%d/stat", s.Pid())))
	_, err := fmt.Sscan(stat[13]+" "+stat[14]+" "+peak, &userTicks, &systemTicks, &peakKiB)
	harness.Check(t, err)
	return usage{peakKiB << 10, time.Duration(userTicks+systemTicks) * 10 * time.Millisecond}, true
}
