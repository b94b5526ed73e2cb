// Package secret holds passwords and the cluster secret.
package secret

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"strings"
	"sync/atomic"
)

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

// Load takes the values from the lines of a file, without the space around them.
func (s *Secret) Load(file []byte) error {
	if bytes.IndexByte(file, 0) >= 0 {
		return errors.New("the file has a NUL byte: save it as UTF-8 text, not UTF-16")
	}
	var values []string
	for line := range strings.Lines(strings.TrimPrefix(string(file), "\ufeff")) {
		if value := strings.TrimSpace(line); value != "" {
			values = append(values, value)
		}
	}
	if values == nil {
		return errors.New("the file is empty")
	}
	s.values.Store(&values)
	return nil
}

// Values returns the accepted values, the one to use first.
func (s *Secret) Values() []string { return *s.values.Load() }

// Matches reports whether guess is one of the values, in a time that depends on none of them.
func (s *Secret) Matches(guess []byte) bool {
	if s == nil {
		return false
	}
	sum, matches := sha256.Sum256(guess), 0
	for _, value := range s.Values() {
		want := sha256.Sum256([]byte(value)) // digests have one length, whatever the value's
		matches |= subtle.ConstantTimeCompare(sum[:], want[:])
	}
	return matches == 1
}
