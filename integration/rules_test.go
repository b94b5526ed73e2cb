package integration

import (
	"testing"
	"time"

	"throttled/integration/harness"
)

func TestRulesDoWhatTheySay(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.RULE SET ip:203.0.113.0/24 BLOCK", "OK")
		c.Expect("CL.TAKE ip:203.0.113.9 token-bucket 5 1m", "1 0 0 -1 0 0")
		c.Expect("CL.THROTTLE ip:::ffff:203.0.113.9 5 5 60", "1 ...")
		c.Expect("CL.RULE SET ip:203.0.113.0/33 BLOCK", "ERR ...")
		c.Expect("CL.RULE SET “user:1” BLOCK", "ERR ...")

		c.Expect("CL.RULE SET plan fixed-window 5 1h", "OK")
		c.Expect("CL.RULE GET ip:203.0.113.9 RULE plan", "ip:203.0.113.0/24 BLOCK")
		c.Expect("CL.RULE GET ip:198.51.100.1 rule plan", "plan fixed-window 5 1h")
		c.Expect("CL.RULE GET ip:198.51.100.1 plan", "ERR ...")

		c.Expect("CL.RULE SET u:1 BLOCK FOR 1h", "OK")
		c.Expect("CL.ADJUST u:1 fixed-window 9 1h BY 5", "0 9 4 ...")
		c.Expect("CL.RULE DEL u:1 TEMPORARY", "1")
		c.Expect("CL.PEEK u:1 fixed-window 9 1h", "0 9 4 ...")

		c.Expect("CL.RULE SET staff:* UNLIMITED", "OK")
		c.Expect("CL.TAKE staff:1 LEASE a", "0 -1 -1 0 0 0")
		c.Expect("CL.RENEW staff:1 a", "1")

		reset := c.Expect("CL.TAKE billed fixed-window 5 month FROM 2026-03-01T00:00:00+09:00", "0 ...").Ints()[4]
		end := time.Now().Add(time.Duration(reset) * time.Millisecond).Round(time.Hour).In(time.FixedZone("", 9*60*60))
		if end.Day() != 1 || end.Hour() != 0 {
			t.Errorf("the month ends at %v", end)
		}
	})
}
