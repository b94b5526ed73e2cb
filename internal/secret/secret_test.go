package secret

import (
	"slices"
	"testing"
)

func TestAnyLineMatchesAndTheFirstIsUsed(t *testing.T) {
	var s Secret
	if err := s.Load([]byte("\ufeff new one \r\n\r\n\told")); err != nil || !slices.Equal(s.Values(), []string{"new one", "old"}) {
		t.Fatalf("loaded %q: %v", s.Values(), err)
	}
	for guess, want := range map[string]bool{"new one": true, "old": true, "": false, "new": false, "old ": false, "OLD": false} {
		if s.Matches([]byte(guess)) != want {
			t.Errorf("%q matches: %t", guess, !want)
		}
	}
	if (*Secret)(nil).Matches(nil) {
		t.Error("a secret that is not set matches")
	}
}

func TestBadFileKeepsTheOldValue(t *testing.T) {
	for _, file := range []string{"", " \r\n", "\xff\xfea\x00"} {
		if s := New("old"); s.Load([]byte(file)) == nil || !s.Matches([]byte("old")) {
			t.Errorf("after %q the values are %q", file, s.Values())
		}
	}
}
