package harness

import (
	"bufio"
	"strings"
	"testing"
)

func parse(wire string) (Reply, error) { return readReply(bufio.NewReader(strings.NewReader(wire))) }

func TestMatches(t *testing.T) {
	reply, err := parse("*3\r\n:1\r\n$9\r\ntwo words\r\n%1\r\n+k\r\n_\r\n")
	Check(t, err)
	for pattern, want := range map[string]bool{
		"1 two words k (nil)":   true,
		"1 * k *":               true,
		"1 * words ...":         true,
		"1 two words k":         false,
		"1 two words k (nil) *": false,
		"2 ...":                 false,
		"1 ... (nil)":           false,
		"*":                     false,
		"":                      false,
	} {
		if reply.Matches(pattern) != want {
			t.Errorf("%q against %q: want %v", reply, pattern, want)
		}
	}
}

func TestMalformedRepliesAreRefused(t *testing.T) {
	for _, wire := range []string{"\n", "+OK\n", "-a\rb\r\n", ":x\r\n", "$1\r\nab\r\n", "$-2\r\n", "*2\r\n:1\r\n", "?\r\n"} {
		if reply, err := parse(wire); err == nil {
			t.Errorf("%q was read as %v", wire, reply)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add("*2\r\n$1\r\na\r\n%1\r\n:1\r\n=5\r\ntxt:x\r\n")
	f.Fuzz(func(t *testing.T, wire string) {
		if reply, err := parse(wire); err == nil && !reply.Matches(reply.String()) {
			t.Errorf("%q does not match itself", reply)
		}
	})
}
