package engine

import (
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"throttled/engine/syntax"
)

// rangeIndex finds the rules whose patterns end in an address range. The zero value is empty.
type rangeIndex struct {
	// byText has a routing table for each text that precedes a range. A range has several
	// rules only if release 1 stored it under several spellings. They are then sorted.
	byText map[string]*bart.Table[[]*Rule]
	// lengths are those of the texts.
	lengths lengthSet
}

// rangeMatch is a rule whose range holds the address at the end of a key.
type rangeMatch struct {
	rule    *Rule
	network netip.Prefix
	address netip.Addr
	// start is where in the key the address begins.
	start int
}

func hostBits(network netip.Prefix) int { return network.Addr().BitLen() - network.Bits() }

// yieldsTo reports whether a prefix of the key spells more of the address than the range fixes.
func (m *rangeMatch) yieldsTo(prefix string, key []byte) bool {
	return len(prefix) > m.start && syntax.SpelledBits(key[m.start:len(prefix)], m.address) > m.network.Bits()
}

// narrow replaces best with the match for key, if there is one that is as narrow or narrower.
func (x *rangeIndex) narrow(best *rangeMatch, key []byte, v view) {
	for _, text := range x.lengths {
		if text.length >= len(key) {
			return
		}
		table := x.byText[string(key[:text.length])]
		if table == nil {
			continue
		}
		address, ok := syntax.Address(key[text.length:])
		if !ok {
			continue
		}
		rule, network := narrowestIn(table, address, v)
		if rule != nil && (best.rule == nil || hostBits(network) <= hostBits(best.network)) {
			*best = rangeMatch{rule, network, address, text.length}
		}
	}
}

func narrowestIn(table *bart.Table[[]*Rule], address netip.Addr, v view) (*Rule, netip.Prefix) {
	for bits := address.BitLen(); bits >= 0; {
		network, rules, found := table.LookupPrefixLPM(netip.PrefixFrom(address, bits))
		if !found {
			break
		}
		if i := slices.IndexFunc(rules, v.sees); i >= 0 {
			return rules[i], network
		}
		bits = network.Bits() - 1
	}
	return nil, netip.Prefix{}
}

// spellings returns the rules for the same text and range as pattern, however they spell the range.
func (x *rangeIndex) spellings(pattern string) []*Rule {
	text, network, _ := syntax.CutRange([]byte(pattern))
	table := x.byText[string(text)]
	if !network.IsValid() || table == nil {
		return nil
	}
	rules, _ := table.Get(network)
	return rules
}

// set gives pattern a rule, or none. It does nothing for a pattern that ends in no possible range.
func (x *rangeIndex) set(pattern string, rule *Rule) {
	text, network, _ := syntax.CutRange([]byte(pattern))
	if !network.IsValid() {
		return
	}
	table := x.byText[string(text)]
	if table == nil {
		if x.byText == nil {
			x.byText = map[string]*bart.Table[[]*Rule]{}
		}
		table = new(bart.Table[[]*Rule])
		x.byText[string(text)] = table
		x.lengths.count(len(text), 1)
	}
	rules, _ := table.Get(network)
	rules = slices.DeleteFunc(slices.Clone(rules), func(old *Rule) bool { return old.Pattern == pattern })
	if rule != nil {
		rules = append(rules, rule)
		sortRules(rules)
	}
	if len(rules) > 0 {
		table.Insert(network, rules)
		return
	}
	table.Delete(network)
	if table.Size() == 0 {
		delete(x.byText, string(text))
		x.lengths.count(len(text), -1)
	}
}
