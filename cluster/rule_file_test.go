package cluster

import (
	"log/slog"
	"testing"
)

func TestRuleFileThatSeemsCutOffIsRefused(t *testing.T) {
	const old = "a gcra 5 1m\nb gcra 100 1h\n"
	for text, accepted := range map[string]bool{
		"a gcra 6 1m\nb gcra 100 1":  false,
		"a gcra 6 1":                 false,
		"# only a comment\n":         false,
		"a gcra 6 1m\nb gcra 100 1h": true,
		"a gcra 5 1m\nb gcra 100 1d": true,
		"a gcra 5 1m\r\n":            true,
	} {
		file := RuleFile{Logger: slog.New(slog.DiscardHandler)}
		if err := file.Accept([]byte(old)); err != nil {
			t.Fatal(err)
		}
		if err := file.Accept([]byte(text)); (err == nil) != accepted || !accepted && string(file.Text) != old {
			t.Errorf("%q: got %v, and the file is now %q", text, err, file.Text)
		}
	}
}
