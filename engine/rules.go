package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Layer is one of the three rules that a pattern can hold. Its values are stored.
type Layer uint8

// The layers.
const (
	Standing Layer = iota
	Temporary
	Shadow
	// declared holds the temporary rules of the rules file, apart from those that
	// commands set, so that neither replaces the other. Their Layer is Temporary.
	declared
	layerCount
)

func (l Layer) String() string { return [...]string{"standing", "temporary", "shadow"}[l] }

// Rule gives the limits for the keys that match a pattern. Only its counts ever change.
type Rule struct {
	// limits is empty for BLOCK and UNLIMITED.
	limits []Limit
	// until is the end of a temporary rule, and Never for any other.
	until  int64
	counts verdictCounts

	Layer Layer
	// exact says that the pattern has no star: it is a key, or an address range.
	exact, block, adapts bool
	// low and high are the band of ADAPT, in hundredths.
	low, high int16

	// Pattern is a key, a prefix and a star, or a text and an address range.
	Pattern string
	line    string
	// shortPattern fills the struct up to 128 bytes.
	shortPattern [32]byte
}

// String returns the rule's line, which loads back as the same rule.
func (r *Rule) String() string { return r.line }

func (r *Rule) blocks() bool      { return r != nil && r.block }
func (r *Rule) isUnlimited() bool { return r != nil && !r.block && len(r.limits) == 0 }
func (r *Rule) isExact() bool     { return r != nil && r.exact }

// endAt gives a rule that was written with FOR its end, and says so in its line.
func (r *Rule) endAt(until int64) {
	r.until = until
	r.line += " UNTIL " + time.Unix(0, until).UTC().Format(time.RFC3339Nano)
}

// memory returns about the bytes that the rule takes, if it shares its limits with no other.
func (r *Rule) memory() int64 {
	const indexShare = 64
	return int64(int(unsafe.Sizeof(*r)) + indexShare + len(r.Pattern) + len(r.line) + len(r.limits)*int(unsafe.Sizeof(Limit{})))
}

func sortRules(rules []*Rule) {
	slices.SortFunc(rules, func(a, b *Rule) int {
		return cmp.Or(strings.Compare(a.Pattern, b.Pattern), cmp.Compare(a.Layer, b.Layer))
	})
}

func linesOf(rules []*Rule) []string {
	sortRules(rules)
	lines := make([]string, len(rules))
	for i, rule := range rules {
		lines[i] = rule.line
	}
	return lines
}
