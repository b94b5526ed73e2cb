package engine

import (
	"slices"
	"time"
)

// A service that sends LEASE cannot know whether the key's rule has a concurrency
// limit. If it has none, nothing counts the lease, so the lease cannot be lost
// either, and CL.RENEW and CL.RELEASE must not say that it was.
//
// CL.RENEW names no rule. So unless the key itself is UNLIMITED, such a grant leaves
// one small record for its key, whatever the number of leases, with the name that the rule was matched by.

// uncountedLife is how long that record lasts after a grant or a renewal, at the least.
const uncountedLife = int64(24 * time.Hour)

func countsLeases(rule *Rule) bool {
	return rule != nil && slices.ContainsFunc(rule.limits, func(l Limit) bool { return l.algorithm == Concurrency })
}

// noteUncountedLeases stages those records for a call that has been granted.
func (r *run) noteUncountedLeases(c *Call) {
	for i := range c.Clauses {
		clause := &c.Clauses[i]
		if clause.Lease == nil || clause.Limit != nil || r.engine.Format() < Format2 {
			continue
		}
		name, rule := r.engine.rules.enforcedOn(clause, view{now: r.now})
		switch {
		case rule.isUnlimited() && string(name) == string(clause.Key): // the key alone tells
		case !countsLeases(rule):
			r.keepUncounted(clause)
		case clause.Rule != nil: // the key may have moved from a plan that counts none
			r.remove(r.name(uncountedPiece, clause.Key))
		}
	}
}

func (r *run) keepUncounted(clause *Clause) {
	name := r.name(uncountedPiece, clause.Key)
	ruleName, expires := r.getLive(name)
	if expires < r.now+uncountedLife || string(ruleName) != string(clause.Rule) {
		r.put(name, clause.Rule, r.now+uncountedLife+uncountedLife/4) // the margin spares most calls a write
	}
}

// leaseIsUncounted reports whether the key's leases are granted without being counted.
func (r *run) leaseIsUncounted(key []byte) bool {
	ruleName, expires := r.getLive(r.name(uncountedPiece, key))
	clause := Clause{Key: key}
	if len(ruleName) > 0 {
		clause.Rule = ruleName
	}
	_, rule := r.engine.rules.enforcedOn(&clause, view{now: r.now})
	if expires == 0 {
		return rule.isUnlimited()
	}
	if countsLeases(rule) || rule.blocks() {
		return false
	}
	r.keepUncounted(&clause)
	return true
}
