package engine

import (
	"hash/maphash"
	"unsafe"

	"throttled/engine/internal/table"
)

// slotTable is a hash table of rules. It is not a Go map because a lookup among
// 100,000 rules is then four cache misses in a row, where this has two that a
// batch can prefetch. K is what a slot keeps of its key. The zero value is empty.
type slotTable[K comparable] struct {
	// slots are open-addressed, a power of two, and at most half full.
	slots []slot[K]
	rules int
}

type slot[K comparable] struct {
	key  K
	hash uint64
	rule *Rule
}

var ruleSeed = maphash.MakeSeed()

func (t *slotTable[K]) wrap(i uint64) uint64 { return i & uint64(len(t.slots)-1) }

// find returns the first slot from a position on that has a hash, or nil, and the position
// to go on from. The first position is the hash itself. The table must not be empty.
func (t *slotTable[K]) find(hash, position uint64) (found *slot[K], next uint64) {
	for ; ; position++ {
		s := &t.slots[t.wrap(position)]
		if s.rule == nil {
			return nil, 0
		}
		if s.hash == hash {
			return s, position + 1
		}
	}
}

func (t *slotTable[K]) insert(s slot[K]) {
	t.rules++
	if 2*t.rules > len(t.slots) {
		full := t.slots
		t.slots = make([]slot[K], max(8, 2*len(full)))
		for _, moved := range full {
			t.place(moved)
		}
	}
	t.place(s)
}

func (t *slotTable[K]) place(s slot[K]) {
	if s.rule != nil {
		i := t.wrap(s.hash)
		for t.slots[i].rule != nil {
			i = t.wrap(i + 1)
		}
		t.slots[i] = s
	}
}

// remove takes out a rule that is in the table.
func (t *slotTable[K]) remove(hash uint64, rule *Rule) {
	i := t.wrap(hash)
	for t.slots[i].rule != rule {
		i = t.wrap(i + 1)
	}
	t.slots[i] = slot[K]{}
	t.rules--
	for i = t.wrap(i + 1); t.slots[i].rule != nil; i = t.wrap(i + 1) { // those that had to pass it
		moved := t.slots[i]
		t.slots[i] = slot[K]{}
		t.place(moved)
	}
}

// slotSpan returns the memory that a lookup reads first.
func (t *slotTable[K]) slotSpan(hash uint64) table.Span {
	first := uintptr(unsafe.Pointer(&t.slots[t.wrap(hash)]))
	return table.Span{First: first, Last: first + unsafe.Sizeof(slot[K]{})}
}

// candidate returns a rule that has the hash, without reading it, or nil.
func (t *slotTable[K]) candidate(hash uint64) *Rule {
	if s, _ := t.find(hash, hash); s != nil {
		return s.rule
	}
	return nil
}

// ruleTable is rules by name: the pattern without its star. A slot needs no key, since its rule has the name.
type ruleTable struct{ slotTable[struct{}] }

func (t *ruleTable) get(name []byte) *Rule {
	if t.rules == 0 {
		return nil
	}
	hash := maphash.Bytes(ruleSeed, name)
	for s, next := t.find(hash, hash); s != nil; s, next = t.find(hash, next) {
		if s.rule.name() == string(name) {
			return s.rule
		}
	}
	return nil
}

// set gives name a rule, or none, and returns the one that it had.
func (t *ruleTable) set(name string, rule *Rule) (old *Rule) {
	hash := maphash.String(ruleSeed, name)
	if old = t.get([]byte(name)); old != nil {
		t.remove(hash, old)
	}
	if rule != nil {
		t.insert(slot[struct{}]{hash: hash, rule: rule})
	}
	return old
}

// ruleProbe is a lookup by name that is about to be made for a clause.
type ruleProbe struct {
	table  *ruleTable
	hash   uint64
	clause *Clause
}

func (t *ruleTable) probe(name []byte, clause *Clause) ruleProbe {
	return ruleProbe{t, maphash.Bytes(ruleSeed, name), clause}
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
