package rules

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"net/netip"

	"throttled/engine/syntax"
)

// rangeIndex finds the rules whose patterns end in an address range. The zero value is empty.
//
// It looks an address up once for each length that a range near it may have, in
// a hash table that a batch can prefetch. A trie took four times as long with
// 100,000 ranges, because each of its steps is a cache miss that depends on the last.
type rangeIndex struct {
	table slotTable[rangeKey]
	// hasTwins says that the table has had one range under two spellings, as release 0.1.0 could store it.
	hasTwins bool
	// byText has the groups of each text that precedes a range, and lengths are those of the texts.
	byText  map[string]*textGroups
	lengths lengthSet
	// nearby has a bit for each length of a range, at the place that the leading bits of the range hash to.
	// It may have bits to spare, and is built anew once stale counts too many ranges that have gone.
	nearby []uint64
	stale  int
}

// rangeGroup is the ranges of one family of addresses that follow one text.
type rangeGroup struct {
	// salt keeps whoever chooses the addresses from choosing their slots.
	salt [2]uint64
	// addressBits is 32 or 128, and lengths are those of the ranges, in bits.
	addressBits int
	lengths     lengthSet
}

// textGroups are the groups of one text: IPv4 and IPv6.
type textGroups [2]rangeGroup

// rangeKey is a range: an address from its top bit on, and how many of its bits count.
type rangeKey struct {
	group     *rangeGroup
	high, low uint64
	bits      int
}

// keyOf returns the range that is just one address.
func (g *textGroups) keyOf(address netip.Addr) rangeKey {
	if address.Is4() {
		octets := address.As4()
		return rangeKey{&g[0], uint64(binary.BigEndian.Uint32(octets[:])) << 32, 0, 32}
	}
	octets := address.As16()
	return rangeKey{&g[1], binary.BigEndian.Uint64(octets[:]), binary.BigEndian.Uint64(octets[8:]), 128}
}

// widenTo returns the range of a length that holds the start of this one.
func (k rangeKey) widenTo(length int) rangeKey {
	const ones = ^uint64(0)
	return rangeKey{k.group, k.high &^ (ones >> length), k.low &^ (ones >> max(0, length-64)), length}
}

func (k rangeKey) hostBits() int { return k.group.addressBits - k.bits }

func (k rangeKey) hash() uint64 {
	fold := func(a, b uint64) uint64 {
		high, low := bits.Mul64(a, b)
		return high ^ low
	}
	const golden = 0x9e3779b97f4a7c15
	return fold(fold(k.high^k.group.salt[0], k.low^k.group.salt[1])+uint64(k.bits), golden)
}

// leadingBits is how many bits of an address choose its place in nearby. Wider ranges are always looked up.
func (g *rangeGroup) leadingBits() int { return min(g.addressBits/2, 32) }

func (x *rangeIndex) nearbyFor(key rangeKey) *uint64 {
	return &x.nearby[key.widenTo(key.group.leadingBits()).hash()&uint64(len(x.nearby)-1)]
}

// candidates visits the ranges that may hold the address at the end of key, with where that address starts.
// For each text the narrowest comes first, and visit returns false to pass over the rest of them.
func (x *rangeIndex) candidates(key []byte, visit func(candidate rangeKey, start int) bool) {
	for _, text := range x.lengths {
		if text.length >= len(key) {
			return
		}
		groups := x.byText[string(key[:text.length])]
		if groups == nil {
			continue
		}
		parsed, ok := syntax.Address(key[text.length:])
		if !ok {
			continue
		}
		address := groups.keyOf(parsed)
		group, nearby := address.group, ^uint64(0)
		if len(group.lengths) > 2 { // With fewer, reading it costs more than it saves.
			nearby = *x.nearbyFor(address)
		}
		for i := len(group.lengths) - 1; i >= 0; i-- {
			length := group.lengths[i].length
			possible := length < group.leadingBits() || nearby&(1<<(length%64)) != 0
			if possible && !visit(address.widenTo(length), text.length) {
				break
			}
		}
	}
}

// rangeMatch is a rule whose range holds the address at the end of a key.
type rangeMatch struct {
	rule    *Rule
	network rangeKey
	// start is where in the key the address begins.
	start int
}

// yieldsTo reports whether a prefix of the key spells more of the address than the range fixes.
func (m *rangeMatch) yieldsTo(prefix string, key []byte) bool {
	return len(prefix) > m.start && syntax.SpelledBits(key[m.start:len(prefix)], m.network.group.addressBits == 32) > m.network.bits
}

// narrow replaces best with the match for key, if there is one that is as narrow or narrower.
func (x *rangeIndex) narrow(best *rangeMatch, key []byte, v View) {
	x.candidates(key, func(candidate rangeKey, start int) bool {
		var room [1]*Rule
		var found *Rule
		for _, rule := range x.appendRules(room[:0], candidate) {
			if v.sees(rule) && (found == nil || rule.Pattern < found.Pattern) {
				found = rule
			}
		}
		if found != nil && (best.rule == nil || candidate.hostBits() <= best.network.hostBits()) {
			*best = rangeMatch{found, candidate, start}
		}
		return found == nil
	})
}

func (x *rangeIndex) appendRules(rules []*Rule, key rangeKey) []*Rule {
	hash := key.hash()
	for s, next := x.table.find(hash, hash); s != nil; s, next = x.table.find(hash, next) {
		if s.key == key {
			rules = append(rules, s.rule)
			if !x.hasTwins {
				break
			}
		}
	}
	return rules
}

// spellings returns the rules for the same text and range as pattern, however they spell the range.
func (x *rangeIndex) spellings(pattern string) []*Rule {
	text, network, _ := syntax.CutRange([]byte(pattern))
	groups := x.byText[string(text)]
	if !network.IsValid() || groups == nil {
		return nil
	}
	return x.appendRules(nil, groups.keyOf(network.Addr()).widenTo(network.Bits()))
}

// replace puts rule in the place of old. Either may be nil. It does nothing for a pattern that ends in no possible range.
func (x *rangeIndex) replace(pattern string, old, rule *Rule) {
	text, network, _ := syntax.CutRange([]byte(pattern))
	if !network.IsValid() {
		return
	}
	groups := x.groupsFor(string(text))
	key := groups.keyOf(network.Addr()).widenTo(network.Bits())
	if old != nil {
		x.table.remove(key.hash(), old)
		key.group.lengths.count(key.bits, -1)
		x.stale++
	}
	if rule != nil {
		x.hasTwins = x.hasTwins || x.table.rules > 0 && x.appendRules(nil, key) != nil
		x.table.insert(slot[rangeKey]{key, key.hash(), rule})
		key.group.lengths.count(key.bits, 1)
	}
	if len(groups[0].lengths)+len(groups[1].lengths) == 0 {
		delete(x.byText, string(text))
		x.lengths.count(len(text), -1)
	}
	if size := len(x.table.slots) / 4; size != len(x.nearby) || x.stale > size {
		x.nearby, x.stale = make([]uint64, size), 0
		for _, s := range x.table.slots {
			x.markNearby(s.key)
		}
	} else if rule != nil {
		x.markNearby(key)
	}
}

func (x *rangeIndex) markNearby(key rangeKey) {
	if key.group != nil {
		*x.nearbyFor(key) |= 1 << (key.bits % 64)
	}
}

func (x *rangeIndex) groupsFor(text string) *textGroups {
	if x.byText == nil {
		x.byText = map[string]*textGroups{}
	}
	if x.byText[text] == nil {
		x.byText[text] = &textGroups{
			{salt: [2]uint64{rand.Uint64(), rand.Uint64()}, addressBits: 32},
			{salt: [2]uint64{rand.Uint64(), rand.Uint64()}, addressBits: 128},
		}
		x.lengths.count(len(text), 1)
	}
	return x.byText[text]
}
