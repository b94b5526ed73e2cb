// Package secret holds passwords and the cluster secret, and compares guesses with them. It does not know whose they are.
package secret

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"unicode/utf8"
)

// minLengthAmongSeveral is the fewest characters of each secret in a file that
// has more than one. A shorter line is likely to be a label, or the end of a
// long secret that a tool wrapped, and either would be easy to guess.
const minLengthAmongSeveral = 12

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Secret is one or more values. Any of them is accepted and the first is
// used, so that a secret can be rotated without an outage. It is safe for
// concurrent use, and a nil Secret matches nothing.
type Secret struct{ values atomic.Pointer[[]string] }

// New returns a secret with one value.
func New(value string) *Secret {
	var s Secret
	s.values.Store(&[]string{value})
	return &s
}

// Load takes the values from the lines of a file, without the space around
// them. Blank lines and lines that start with # are skipped. On an error the
// old values stay. No error quotes the file, since errors are logged.
func (s *Secret) Load(file []byte) error {
	if bytes.IndexByte(file, 0) >= 0 {
		return errors.New("the file has a NUL byte: save it as UTF-8 text, not UTF-16")
	}
	var values []string
	shortLine, hasComment := 0, false
	for i, line := range strings.Split(lineBreaks.Replace(string(file)), "\n") {
		// A file that was joined from several can have a byte-order mark on any line.
		value := strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		switch {
		case value == "":
		case strings.HasPrefix(value, "#"):
			hasComment = true
		default:
			values = append(values, value)
			if shortLine == 0 && utf8.RuneCountInString(value) < minLengthAmongSeveral {
				shortLine = i + 1
			}
		}
	}
	switch {
	case len(values) == 0 && hasComment:
		return errors.New("the file has only comments: a secret that starts with # must be changed, or given by flag or variable instead")
	case len(values) == 0:
		return errors.New("the file is empty")
	case len(values) > 1 && shortLine != 0:
		return fmt.Errorf("line %d has under %d characters, and would be accepted as a secret by itself: "+
			"join it to the line before if a long secret was wrapped, or start it with # if it is a comment", shortLine, minLengthAmongSeveral)
	}
	s.values.Store(&values)
	return nil
}

// Values returns the accepted values. The first is the one to present to others.
func (s *Secret) Values() []string { return *s.values.Load() }

// Matches reports whether guess is one of the values, in a time that depends on none of them.
func (s *Secret) Matches(guess []byte) bool {
	if s == nil {
		return false
	}
	sum, matches := sha256.Sum256(guess), 0
	for _, value := range s.Values() {
		want := sha256.Sum256([]byte(value)) // Digests all have one length, so the comparison does not reveal that of the value.
		matches |= subtle.ConstantTimeCompare(sum[:], want[:])
	}
	return matches == 1
}
