package integration

import (
	"strconv"
	"testing"

	"throttled/integration/harness"
)

// throttleKeys charges one unit to each of n keys from prefix+first on, for an hour.
func throttleKeys(t *testing.T, c *harness.Client, prefix string, first, n int) []harness.Reply {
	t.Helper()
	commands := make([][]string, n)
	for i := range commands {
		commands[i] = []string{"CL.THROTTLE", prefix + strconv.Itoa(first+i), "4", "1", "3600"}
	}
	replies, err := c.Pipeline(commands...)
	harness.Check(t, err)
	return replies
}

func TestScanFindsEveryKeyWhileTheTableGrows(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		throttleKeys(t, c, "old:", 0, 3000)
		seen := map[string]bool{}
		for page, cursor := 0, "0"; page == 0 || cursor != "0"; page++ {
			reply := c.Call("SCAN", cursor, "MATCH", "old:*", "COUNT", "100")
			harness.Check(t, reply.Err())
			cursor = reply.Elems[0].Text
			for _, key := range reply.Elems[1].Elems {
				seen[key.Text] = true
			}
			if page < 10 {
				throttleKeys(t, c, "new:", page*2000, 2000)
			}
		}
		if len(seen) != 3000 {
			t.Errorf("SCAN found %d keys, want 3000", len(seen))
		}
	})
}

func TestKeysExpire(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.TAKE brief token-bucket 1 20ms", "0 ...")
		c.Expect("CL.TAKE long token-bucket 1 20ms AND long sliding-log 1 1h", "0 ...")
		if ms, seconds := c.Call("PTTL", "long").Int, c.Call("TTL", "long").Int; ms < 3_500_000 || ms > 3_600_000 || seconds < 3500 || seconds > 3600 {
			t.Errorf("PTTL is %d and TTL %d, want the hour of the longer limit", ms, seconds)
		}
		waitForReply(t, c, "DBSIZE", "1")
		c.Expect("KEYS *", "long")
	})
}
