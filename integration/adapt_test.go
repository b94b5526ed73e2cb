package integration

import (
	"testing"
	"time"

	"throttled/integration/harness"
)

// Reports that follow a step still describe the load from before it, whether
// they say that it is too high or too low. Acting on them makes a limit swing.
func TestAdaptWaitsForTheEffectOfAStep(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.RULE SET db:* sliding-window 1000 1s ADAPT 60 85", "OK")
		for _, load := range []string{"90", "90", "10"} {
			c.Expect("CL.REPORT db:* "+load, "OK")
			c.Expect("CL.PEEK db:orders", "0 800 800 0 0 0")
			time.Sleep(1100 * time.Millisecond)
		}
	})
}
