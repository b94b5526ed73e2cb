//go:build linux

package main

import (
	"testing"

	"throttled/integration/harness"
)

// A limit with a long period still writes short-lived records if its count is
// high enough, and a row on it would not measure commits.
func TestLifetimeGoesByTheRecord(t *testing.T) {
	s := harness.Start(t, harness.Config{InMemory: true})
	client := s.Client(t)
	const key = "user:000000000000"
	for _, c := range []struct {
		limit     limit
		is, isNot lifetime
	}{
		{limit{100, 100, 1}, shortLived, longLived},
		{vast, shortLived, longLived},
		{everyday, longLived, shortLived},
	} {
		client.Expect("DEL "+key, "*")
		client.Expect(c.limit.throttle(key), "0 ...")
		if err := c.is.check(s); err != nil {
			t.Errorf("%v: %v", c.limit, err)
		}
		if c.isNot.check(s) == nil {
			t.Errorf("%v passes for both lifetimes", c.limit)
		}
	}
}
