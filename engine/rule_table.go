package engine

import (
	"hash/maphash"
	"unsafe"

	"throttled/engine/internal/table"
)

// ruleTable is rules by name: the pattern without its star. It is not a Go map
// because a lookup among 100,000 rules is then four cache misses in a row,
// where this has two that a batch can prefetch. The zero value is empty.
type ruleTable struct {
	// slots are open-addressed, a power of two, and at most half full.
	slots []ruleSlot
	rules int
}

type ruleSlot struct {
	hash uint64
	rule *Rule
}

var ruleSeed = maphash.MakeSeed()

func (t *ruleTable) wrap(i uint64) uint64 { return i & uint64(len(t.slots)-1) }

// slotOf returns the slot that has name, or the empty one that would.
func slotOf[T string | []byte](t *ruleTable, name T, hash uint64) uint64 {
	i := t.wrap(hash)
	for ; t.slots[i].rule != nil; i = t.wrap(i + 1) {
		if s := t.slots[i]; s.hash == hash && s.rule.name() == string(name) {
			break
		}
	}
	return i
}

func (t *ruleTable) get(name []byte) *Rule {
	if t.rules == 0 {
		return nil
	}
	return t.slots[slotOf(t, name, maphash.Bytes(ruleSeed, name))].rule
}

// set gives name a rule, or none, and returns the one that it had.
func (t *ruleTable) set(name string, rule *Rule) (old *Rule) {
	if 2*(t.rules+1) > len(t.slots) {
		full := t.slots
		t.slots = make([]ruleSlot, max(8, 2*len(full)))
		for _, s := range full {
			t.reinsert(s)
		}
	}
	hash := maphash.String(ruleSeed, name)
	i := slotOf(t, name, hash)
	if old, t.slots[i] = t.slots[i].rule, (ruleSlot{hash, rule}); old == nil && rule != nil {
		t.rules++
	}
	if old != nil && rule == nil {
		t.rules--
		for i = t.wrap(i + 1); t.slots[i].rule != nil; i = t.wrap(i + 1) { // those that had to pass it
			moved := t.slots[i]
			t.slots[i] = ruleSlot{}
			t.reinsert(moved)
		}
	}
	return old
}

func (t *ruleTable) reinsert(s ruleSlot) {
	if s.rule != nil {
		i := t.wrap(s.hash)
		for t.slots[i].rule != nil {
			i = t.wrap(i + 1)
		}
		t.slots[i] = s
	}
}

// ruleProbe is a lookup that is about to be made for a clause.
type ruleProbe struct {
	table  *ruleTable
	hash   uint64
	clause *Clause
}

func (t *ruleTable) probe(name []byte, clause *Clause) ruleProbe {
	return ruleProbe{t, maphash.Bytes(ruleSeed, name), clause}
}

func (p ruleProbe) slotSpan() table.Span {
	first := uintptr(unsafe.Pointer(&p.table.slots[p.table.wrap(p.hash)]))
	return table.Span{First: first, Last: first + unsafe.Sizeof(ruleSlot{})}
}

// candidate returns the rule that has the probe's hash, without reading it, or nil.
func (p ruleProbe) candidate() *Rule {
	t := p.table
	for i := t.wrap(p.hash); ; i = t.wrap(i + 1) {
		if s := t.slots[i]; s.hash == p.hash || s.rule == nil {
			return s.rule
		}
	}
}

func (r *Rule) span() table.Span {
	first := uintptr(unsafe.Pointer(r))
	return table.Span{First: first, Last: first + unsafe.Sizeof(*r)/2}
}

// newRule returns a rule that keeps a short pattern within itself, and so in the same two cache lines.
func newRule(pattern []byte) *Rule {
	r := &Rule{exact: len(pattern) == 0 || pattern[len(pattern)-1] != '*', until: Never}
	if len(pattern) > len(r.shortPattern) {
		r.Pattern = string(pattern)
	} else {
		r.Pattern = unsafe.String(&r.shortPattern[0], copy(r.shortPattern[:], pattern))
	}
	return r
}

func (r *Rule) name() string {
	if r.exact {
		return r.Pattern
	}
	return r.Pattern[:len(r.Pattern)-1]
}

// covers reports whether the rule's pattern matches key.
func (r *Rule) covers(key []byte) bool {
	name := r.name()
	return (len(key) == len(name) || len(key) > len(name) && !r.exact) && string(key[:len(name)]) == name
}
