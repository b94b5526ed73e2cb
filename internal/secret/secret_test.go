package secret

import (
	"slices"
	"strings"
	"testing"
)

func TestAnyLineMatchesAndTheFirstIsUsed(t *testing.T) {
	var s Secret
	if err := s.Load([]byte("\ufeff the new secret \r\n\r\n\tthe old secret")); err != nil || !slices.Equal(s.Values(), []string{"the new secret", "the old secret"}) {
		t.Fatalf("loaded %q: %v", s.Values(), err)
	}
	for guess, want := range map[string]bool{
		"the new secret": true, "the old secret": true, "": false, "the new": false, "the old secret ": false, "THE OLD SECRET": false,
	} {
		if s.Matches([]byte(guess)) != want {
			t.Errorf("%q matches: %t", guess, !want)
		}
	}
	if (*Secret)(nil).Matches(nil) {
		t.Error("a secret that is not set matches")
	}
}

func TestBadFileKeepsTheOldValue(t *testing.T) {
	for _, file := range []string{"", " \r\n", "\xff\xfea\x00", "# only a comment\n", "twelve-chars\neleven-char\n", "twelve-chars\nééééééééééé"} {
		if s := New("old"); s.Load([]byte(file)) == nil || !s.Matches([]byte("old")) {
			t.Errorf("after %q the values are %q", file, s.Values())
		}
	}
}

func TestCommentsAreNotSecrets(t *testing.T) {
	for file, want := range map[string][]string{
		"# production\nshort\n":                          {"short"},
		"\ufeff# production\r\n\t# old\r\nhas # inside":  {"has # inside"},
		"twelve-chars\n\ufeff# joined\nanother-long-one": {"twelve-chars", "another-long-one"},
		"# production\rtwelve-chars\ranother-long-one\r": {"twelve-chars", "another-long-one"},
	} {
		s := New("old")
		if err := s.Load([]byte(file)); err != nil || !slices.Equal(s.Values(), want) {
			t.Errorf("%q gives %q, %v; want %q", file, s.Values(), err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("# production\r\ntwelve-chars\n\nanother-long-one")
	f.Add("twelve-chars\nAw==\n")
	f.Fuzz(func(t *testing.T, file string) {
		var s Secret
		if s.Load([]byte(file)) != nil {
			return
		}
		for _, value := range s.Values() {
			tooShort := value == "" || len(s.Values()) > 1 && len(value) < minLengthAmongSeveral
			if tooShort || value[0] == '#' || strings.ContainsAny(value, "\r\n") || !s.Matches([]byte(value)) {
				t.Errorf("%q gives the secret %q", file, value)
			}
		}
	})
}
