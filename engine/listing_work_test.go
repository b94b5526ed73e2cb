package engine_test

import (
	"strings"
	"testing"
)

func TestASlowPatternCannotMakeOneListingLong(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	const keys = 20
	n.fill(strings.Repeat("a", 4000), 0, keys, "1h")
	// Matching this takes about three million steps for each key.
	slow := "*" + strings.Repeat("a", 1000) + "[0-9]*"

	calls := 1
	seen := n.scan(0, slow, 10_000, func() { calls++ })
	if len(seen) != keys || calls < 3 {
		t.Errorf("SCAN found %d of %d keys in %d calls", len(seen), keys, calls)
	}
	if err := n.call("KEYS %s", slow).Err; err == nil || !strings.Contains(err.Text, "too slow") {
		t.Errorf("KEYS with a slow pattern gives the error %v", err)
	}
	if c := n.call("KEYS *a[0-9]*"); c.Err != nil || len(items(c)) != keys {
		t.Errorf("KEYS with an ordinary pattern found %d keys, with the error %v", len(items(c)), c.Err)
	}
}
