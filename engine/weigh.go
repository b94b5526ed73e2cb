package engine

import (
	"bytes"
	"math/bits"
)

// A command or transaction is one log entry, and holds the locks of its keys
// while it runs. One that would be too large for either is refused before any of it has run.

const (
	// MaxWrite bounds the bytes that one command or transaction writes. It has room for
	// any MULTI of plain takes, and any DEL of plain keys, that fits into 16 MiB of commands.
	MaxWrite = 24 << 20
	// MaxLimitChecks bounds how many limits one transaction checks.
	MaxLimitChecks = 1_000_000

	// lightClauses is how many clauses need not be weighed. None writes more than about 128 KiB.
	lightClauses = MaxWrite / (128 << 10)
)

var (
	errLargeWrite = Invalidf("a command or transaction may write at most 24 MiB, and this one would write more: split it. Nothing was changed")
	errManyChecks = Invalidf("a transaction may check at most %d limits, and this one would check more: split it. Nothing was changed", MaxLimitChecks)
	errLargeKey   = needsUpgrade("deleting a key this large")
)

// RefusesAll reports whether the error is that of a whole transaction, of which nothing has run.
func (e *Error) RefusesAll() bool {
	return e != nil && (*e == *errLargeWrite || *e == *errManyChecks || *e == *errLargeKey)
}

// scales add up what some calls would write and check, at about the most.
type scales struct {
	*run
	bytes, checks int
	// seen has the hashes of the records that have been counted. One that is written again is still sent once.
	seen map[uint64]bool
	// newLimits are the most that any rule has which the calls so far would set.
	newLimits []Limit
}

// weigh returns the error for calls that are too large to run as one. Their keys are locked.
func (r *run) weigh(calls []Call) *Error {
	clauses, deletes := 0, false
	for i := range calls {
		clauses += len(calls[i].Clauses)
		deletes = deletes || calls[i].Op == OpDelete
	}
	// Format 1 has no tombstones, so there even one key can be too large to delete.
	if clauses <= lightClauses && (!deletes || r.engine.Format() >= Format2) {
		return nil
	}
	s := scales{run: r, seen: map[uint64]bool{}}
	loads := r.loads
	defer r.forget()
	for i := range calls {
		c := &calls[i]
		switch c.Op {
		case OpTake, OpPeek, OpAdjust, OpRelease, OpRenew:
			s.addCall(c)
		case OpDelete:
			s.addDelete(c)
		case OpRuleSet:
			rule, _ := newRuleParser(r.now, NewestFormat).parseCommand(bytes.Clone(c.Text))
			s.addRule(rule)
			s.bytes += len(c.Text)
		case OpRuleLoad, OpRuleFile:
			if loads[0].err == nil {
				for _, rule := range loads[0].rules.in(Standing, Temporary, Shadow) {
					s.addRule(rule)
				}
			}
			loads = loads[1:]
		}
		switch {
		case s.bytes > MaxWrite && clauses == 1:
			return errLargeKey
		case s.bytes > MaxWrite:
			return errLargeWrite
		case s.checks > MaxLimitChecks:
			return errManyChecks
		}
	}
	return nil
}

func (s *scales) addRule(rule *Rule) {
	if rule != nil && len(rule.limits) > len(s.newLimits) {
		s.newLimits = rule.limits
	}
}

// addDelete stages each key's deletion, and counts it instead of making it.
func (s *scales) addDelete(c *Call) {
	for i := 0; i < len(c.Clauses) && s.bytes <= MaxWrite; i++ {
		for _, shadow := range [...]bool{false, true} {
			if !s.stageWipe(&c.Clauses[i], shadow) {
				continue
			}
			s.bytes += putHeader + len(c.Clauses[i].Key)
			for _, p := range s.puts {
				s.bytes += putHeader + len(p.name) + len(p.value)
			}
			for _, name := range s.removals {
				s.bytes += putHeader + len(name)
			}
		}
	}
}

func (s *scales) addCall(c *Call) {
	const tokenSize, rosterSize = 56, 24
	for i := range c.Clauses {
		clause := &c.Clauses[i]
		var limits []Limit
		if clause.Limit != nil {
			limits = []Limit{*clause.Limit}
		} else if c.Op != OpRelease && c.Op != OpRenew {
			limits = s.limitsOf(s.engine.rules.enforcedOn(clause, view{now: s.now, pastBlocks: true}))
		}
		s.addKey(c, clause, limits, false)
		if shadow := s.engine.rules.shadowing(clause); shadow != nil {
			s.addKey(c, clause, shadow.limits, true)
		}
	}
	if c.Token != nil {
		owner := &c.Clauses[0]
		s.bytes += putHeader + len(owner.Key) + len(c.Token) + tokenSize
		if s.isNew(owner.hash + 2) {
			s.bytes += putHeader + len(owner.Key) + rosterSize
		}
	}
}

func (s *scales) limitsOf(_ []byte, rule *Rule) []Limit {
	if rule != nil && len(rule.limits) > len(s.newLimits) {
		return rule.limits
	}
	return s.newLimits
}

func (s *scales) isNew(hash uint64) bool {
	before := len(s.seen)
	s.seen[hash] = true
	return len(s.seen) > before
}

func (s *scales) addKey(c *Call, clause *Clause, limits []Limit, shadow bool) {
	s.checks += max(1, len(limits))
	if c.Op == OpPeek {
		return
	}
	if s.isNew(clause.hash + uint64(flag(1, shadow))) {
		s.forget()
		stored := len(s.open(clause, shadow).value)
		s.bytes += putHeader + len(clause.Key) + stored
		if stored > len(storedTree{}) { // now and then a call also rewrites a path of a tree
			s.bytes += 128
		}
		for i := range limits {
			s.bytes += limits[i].freshSize() + min(len(limits)-1, 1)*stateHeader
		}
	}
	for i := range limits {
		if limits[i].spec.logged {
			s.bytes += nodeMarkSize
		}
	}
	if clause.Lease != nil {
		s.bytes += putHeader + min(len(clause.Key), MaxName) + len(clause.Lease) + noteHeader
	}
}

// freshSize returns the size of a new state of the limit, apart from the marks of a timeline.
func (l *Limit) freshSize() int {
	const lockAndWarmth = 6 * 8
	size := int(l.codeLength) + l.spec.counters*(bits.Len64(uint64(l.count))/7+1)
	if l.warmup != 0 || l.penalty != 0 {
		size += lockAndWarmth
	}
	return size
}
