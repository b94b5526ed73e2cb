package rules

import (
	"hash/maphash"
	"unsafe"

	"throttled/engine/internal/prefetch"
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

var nameSeed = maphash.MakeSeed()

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
	for i = t.wrap(i + 1); t.slots[i].rule != nil; i = t.wrap(i + 1) { // These may have had to pass its slot.
		moved := t.slots[i]
		t.slots[i] = slot[K]{}
		t.place(moved)
	}
}

// slotSpan returns the memory that a lookup reads first.
func (t *slotTable[K]) slotSpan(hash uint64) prefetch.Span {
	return prefetch.Of(&t.slots[t.wrap(hash)], 2*unsafe.Sizeof(slot[K]{}))
}

// nameTable is rules by name: the pattern without its star. A slot needs no key, since its rule has the name.
type nameTable struct {
	slotTable[struct{}]
	// outlines has a bit for the outline of each name that has been in the table since it was last empty.
	// Most keys have no rule of their own, and it tells most of those apart without hashing them.
	outlines uint64
}

// outline returns one bit, which is chosen by a name's length and first byte.
func outline[T string | []byte](name T) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((uint(len(name)) + 5*uint(name[0])) % 64)
}

func (t *nameTable) get(name []byte) *Rule {
	if t.outlines&outline(name) == 0 {
		return nil
	}
	return t.search(name)
}

func (t *nameTable) search(name []byte) *Rule {
	hash := maphash.Bytes(nameSeed, name)
	for s, next := t.find(hash, hash); s != nil; s, next = t.find(hash, next) {
		if s.rule.name() == string(name) {
			return s.rule
		}
	}
	return nil
}

// set gives name a rule, or none, and returns the one that it had.
func (t *nameTable) set(name string, rule *Rule) (old *Rule) {
	hash := maphash.String(nameSeed, name)
	old = t.get([]byte(name))
	if old != nil {
		t.remove(hash, old)
	}
	if rule != nil {
		t.insert(slot[struct{}]{hash: hash, rule: rule})
		t.outlines |= outline(name)
	}
	if t.rules == 0 {
		t.outlines = 0
	}
	return old
}
