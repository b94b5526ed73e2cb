// Package syntax owns the small grammars that commands and rule files share:
// keywords, integers, durations, quoted words, glob patterns, and IP addresses and
// ranges. It knows no command and no rule.
package syntax

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Is reports whether word is keyword in any letter case. The keyword must be in upper case.
func Is(word []byte, keyword string) bool {
	if len(word) != len(keyword) {
		return false
	}
	for i, c := range word {
		if Upper(c) != keyword[i] {
			return false
		}
	}
	return true
}

// Upper returns an ASCII letter in upper case, and any other byte as it is.
func Upper(c byte) byte {
	if c-'a' < 26 {
		return c - ('a' - 'A')
	}
	return c
}

// Int parses a decimal integer. It reads up to 18 plain digits itself, which is
// faster than strconv, and passes anything with a sign or more digits to strconv.
func Int(word []byte) (int64, bool) {
	const safeDigits = 18
	var n int64
	for i, c := range word {
		if c-'0' > 9 || i == safeDigits {
			n, err := strconv.ParseInt(string(word), 10, 64)
			return n, err == nil && n != math.MinInt64
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(word) > 0
}

// Show renders a caller's word for an error message: short, and on one line.
func Show(word []byte) string {
	const most = 64
	tail := ""
	if len(word) > most {
		word, tail = word[:most], "..."
	}
	quoted := strconv.Quote(string(word))
	return "'" + quoted[1:len(quoted)-1] + tail + "'"
}

// ErrQuotes is the one way in which Split fails.
var ErrQuotes = errors.New("unbalanced quotes")

// The escapes that stand for control characters inside double quotes.
const (
	escapeLetters = "nrtba"
	escapedBytes  = "\n\r\t\b\a"
)

// Split appends the words of line to words, reading quotes as redis-cli does.
// With comments, a # outside quotes ends the line. The words are unescaped in
// place, so line is overwritten.
func Split(words [][]byte, line []byte, comments bool) ([][]byte, error) {
	ends := func(i int) bool {
		return i == len(line) || line[i] == ' ' || line[i]-'\t' <= '\r'-'\t' || comments && line[i] == '#'
	}
	for i := 0; i < len(line) && (!comments || line[i] != '#'); {
		if ends(i) {
			i++
			continue
		}
		start := i
		for !ends(i) && line[i] != '"' && line[i] != '\'' {
			i++
		}
		word := line[start:i]
		if !ends(i) {
			var used int
			word, used = unquote(word, line[i:])
			if used == 0 || !ends(i+used) {
				return words, ErrQuotes
			}
			i += used
		}
		words = append(words, word)
	}
	return words, nil
}

// unquote appends the quoted text at the start of s to word, and returns how
// many bytes of s it took, or 0 if the quote is never closed.
func unquote(word, s []byte) ([]byte, int) {
	quote := s[0]
	for i := 1; i < len(s); i++ {
		c := s[i]
		if c == quote {
			return word, i + 1
		}
		if c == '\\' && i+1 < len(s) && (quote == '"' || s[i+1] == quote) {
			var used int
			c, used = unescape(s[i+1:])
			i += used
		}
		word = append(word, c)
	}
	return word, 0
}

func unescape(s []byte) (c byte, used int) {
	if s[0] == 'x' && len(s) >= 3 {
		if n, err := strconv.ParseUint(string(s[1:3]), 16, 8); err == nil {
			return byte(n), 3
		}
	}
	if i := strings.IndexByte(escapeLetters, s[0]); i >= 0 {
		return escapedBytes[i], 1
	}
	return s[0], 1
}

// Quote returns word in the form that Split reads back, in quotes only if it
// needs them. The result is printable UTF-8.
func Quote(word []byte) string {
	quoted := make([]byte, 1, len(word)+2)
	quoted[0] = '"'
	_, looksQuoted := hasFalseQuotes(word)
	bare := len(word) > 0 && !looksQuoted
	for rest := word; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch control := strings.IndexByte(escapedBytes, rest[0]); {
		case control >= 0:
			quoted = append(quoted, '\\', escapeLetters[control])
		case r == '"' || r == '\\':
			quoted = append(quoted, '\\', rest[0])
		case r == utf8.RuneError || !unicode.IsPrint(r):
			for _, c := range rest[:size] {
				quoted = fmt.Appendf(quoted, `\x%02x`, c)
			}
		default:
			quoted = append(quoted, rest[:size]...)
			bare = bare && r != ' ' && r != '#' && r != '\''
		}
		rest = rest[size:]
	}
	if bare && len(quoted) == len(word)+1 {
		return string(word)
	}
	return string(append(quoted, '"'))
}
