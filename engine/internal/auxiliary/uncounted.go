package auxiliary

import (
	"time"

	"throttled/engine/internal/store"
)

// Uncounted keeps a note for each key whose leases are granted under a rule that has no concurrency limit.
//
// A service that sends LEASE cannot know whether the key's rule has such a limit. If it has
// none, nothing counts the lease, so the lease cannot be lost either, and CL.RENEW must not
// say that it was. CL.RENEW names no rule, so the note holds the name that the rule was
// matched by, if any. There is one note for a key, whatever the number of its leases.
type Uncounted struct{ Tx *store.Tx }

// uncountedLife is how long a note lasts after a grant or a renewal, at the least.
const uncountedLife = int64(24 * time.Hour)

// RuleName returns the name in a key's note, which is nil if its calls name no rule, and whether there is a note.
func (u Uncounted) RuleName(key []byte) (ruleName []byte, found bool) {
	ruleName, expires := u.Tx.GetLive(nameOf(u.Tx, kindUncounted, key))
	if len(ruleName) == 0 {
		ruleName = nil
	}
	return ruleName, expires != 0
}

// Keep makes or prolongs a key's note.
func (u Uncounted) Keep(key, ruleName []byte) {
	name := nameOf(u.Tx, kindUncounted, key)
	stored, expires := u.Tx.GetLive(name)
	if expires < u.Tx.Now+uncountedLife || string(stored) != string(ruleName) {
		u.Tx.Put(name, ruleName, u.Tx.Now+uncountedLife+uncountedLife/4) // The margin spares most calls a write.
	}
}

// Drop deletes the note of a key whose leases are now being counted.
func (u Uncounted) Drop(key []byte) { u.Tx.Remove(nameOf(u.Tx, kindUncounted, key)) }
