package syntax

import (
	"bytes"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

var durations = map[string]time.Duration{
	"250ms": 250 * time.Millisecond, "10s": 10 * time.Second, "1.5s": 1500 * time.Millisecond, "5m": 5 * time.Minute,
	"1h30m": 90 * time.Minute, "7d": 7 * Day, "60": time.Minute, "0": 0, ".5": 500 * time.Millisecond, "1H": time.Hour, "2MS": 2 * time.Millisecond,
	"0.000000001": 1, "1.000000000000000000000000s": time.Second, "36525d": Longest,
}

var badDurations = map[string]error{
	"": errDuration, "s": errDuration, ".": errDuration, "-1s": errDuration, "1 s": errDuration, "1m30": errDuration,
	"1..5s": errDuration, "1e3": errDuration, "1w": errDuration, "1us": errDuration, "1M": errAmbiguous, "1h30M": errAmbiguous,
	"36525d1ms": errTooLong, "99999999999999999999": errTooLong, "999999999999999999d": errTooLong, "0.0000000001": errTooFine,
}

func TestDuration(t *testing.T) {
	for word, want := range durations {
		if got, err := Duration([]byte(word)); err != nil || got != int64(want) {
			t.Errorf("%q is %d, %v; want %d", word, got, err, want)
		}
	}
	for word, want := range badDurations {
		if got, err := Duration([]byte(word)); err == nil || err.Error() != want.Error() {
			t.Errorf("%q is %d, %v; want %v", word, got, err, want)
		}
	}
}

var durationPart = regexp.MustCompile(`([0-9.]+)([a-z]*)`)

// A duration that is accepted is exactly the sum of its parts, and can be written again.
func FuzzDuration(f *testing.F) {
	for word := range durations {
		f.Add(word)
	}
	for word := range badDurations {
		f.Add(word)
	}
	lengths := map[string]time.Duration{"": time.Second, "ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": Day}
	f.Fuzz(func(t *testing.T, word string) {
		got, err := Duration([]byte(word))
		if err != nil {
			return
		}
		want := new(big.Rat)
		for _, part := range durationPart.FindAllStringSubmatch(strings.ToLower(word), -1) {
			number, _ := new(big.Rat).SetString(part[1])
			want.Add(want, number.Mul(number, big.NewRat(int64(lengths[part[2]]), 1)))
		}
		again, err := Duration([]byte(FormatDuration(got)))
		if want.Cmp(big.NewRat(got, 1)) != 0 || got > int64(Longest) || again != got {
			t.Fatalf("%q is %d, want %v; written and read again it is %d, %v", word, got, want, again, err)
		}
	})
}

func FuzzInt(f *testing.F) {
	for _, word := range []string{"", "0", "-1", "+7", "007", "1.0", "999999999999999999", "9223372036854775807", "9223372036854775808", "-9223372036854775808"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		want, err := strconv.ParseInt(word, 10, 64)
		if got, ok := Int([]byte(word)); ok != (err == nil && want != math.MinInt64) || ok && got != want {
			t.Fatalf("%q is %d, %t", word, got, ok)
		}
	})
}

// lines has the words of each, or nil where the quotes are wrong.
var lines = map[string][]string{
	" \t\r\n":               {},
	"a  b\tc\r\n":           {"a", "b", "c"},
	`"a b" '' ""`:           {"a b", "", ""},
	`"\x41\n\"\\\q\xzz"`:    {"A\n\"\\qxzz"},
	`'it\'s \n'`:            {`it's \n`},
	`key:"a b" back\slash`:  {"key:a b", `back\slash`},
	`a "#b" c#d # "comment`: {"a", "#b", "c"},
	`"open`:                 nil,
	`"a"b`:                  nil,
	`'a\'`:                  nil,
}

func TestSplit(t *testing.T) {
	for line, want := range lines {
		got, err := Split(nil, []byte(line), true)
		if (err != nil) != (want == nil) || err == nil && !slices.EqualFunc(got, want, func(a []byte, b string) bool { return string(a) == b }) {
			t.Errorf("%q is %q, %v; want %q", line, got, err, want)
		}
	}
	if got, err := Split(nil, []byte("a#b #c"), false); len(got) != 2 || string(got[0]) != "a#b" {
		t.Errorf("without comments, got %q, %v", got, err)
	}
}

// Any words, and the line itself as one more, come back from their quoted forms.
func FuzzSplitAndQuote(f *testing.F) {
	for line := range lines {
		f.Add(line, true)
	}
	f.Add("\ufeffключ \xff\x00 \u00a0\u2028", false)
	f.Fuzz(func(t *testing.T, line string, comments bool) {
		words, _ := Split(nil, []byte(line), comments)
		words = append(words, []byte(line))
		var quoted string
		for _, word := range words {
			quoted += Quote(word) + " "
		}
		if shown := quoted + Show([]byte(line)); !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }) {
			t.Fatalf("%q is not printable", shown)
		}
		if again, err := Split(nil, []byte(quoted), comments); err != nil || !slices.EqualFunc(again, words, bytes.Equal) {
			t.Fatalf("%q was quoted as %s, and came back as %q, %v", words, quoted, again, err)
		}
	})
}

var globs = []struct {
	pattern, name string
	want          bool
}{
	{"*", "", true}, {"", "a", false}, {"a*", "a/b\xff", true}, {"*a*b", "aabab", true}, {"*a*b", "aaba", false},
	{"h?llo", "hello", true}, {"?", "é", false}, {"[a-c]", "b", true}, {"[c-a]", "b", true}, {"[^a-c]", "b", false},
	{"[ab]x", "cx", false}, {`[\]]`, "]", true}, {`\*`, "*", true}, {`\*`, "a", false}, {`a\`, `a\`, true}, {"[a", "a", true},
	{strings.Repeat("a*", 50) + "b", strings.Repeat("a", 200), false},
}

func TestMatch(t *testing.T) {
	for _, g := range globs {
		if Match([]byte(g.pattern), []byte(g.name)) != g.want {
			t.Errorf("%q on %q is not %t", g.pattern, g.name, g.want)
		}
	}
}

// Match tries only its latest star again. It must agree with following every possibility.
func FuzzMatch(f *testing.F) {
	for _, g := range globs {
		f.Add([]byte(g.pattern), []byte(g.name))
	}
	f.Fuzz(func(t *testing.T, pattern, name []byte) {
		reached := make([]bool, len(name)+1) // the lengths of name that the pattern so far can match
		reached[0] = true
		for rest := pattern; len(rest) > 0; {
			next := make([]bool, len(reached))
			for i := range next {
				if rest[0] == '*' {
					next[i] = reached[i] || i > 0 && next[i-1]
				} else if i > 0 && reached[i-1] {
					_, next[i] = matchByte(rest, name[i-1])
				}
			}
			used, _ := matchByte(rest, 0)
			reached, rest = next, rest[used:]
		}
		if got := Match(pattern, name); got != reached[len(name)] {
			t.Fatalf("%q on %q is %t", pattern, name, got)
		}
	})
}
