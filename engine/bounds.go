package engine

import (
	"math"
	"time"

	"throttled/engine/syntax"
)

// The bounds on what a caller may ask for. Times are in nanoseconds, as
// everywhere in the engine.
const (
	MaxKey      = 16 << 10
	MaxName     = 256 // a token or a lease name
	MaxClauses  = 16
	MaxLimits   = 16 // on a key, and in a rule
	MaxCount    = int64(1e15)
	MaxPatience = int64(24 * time.Hour) // WAIT and RESERVE
	MaxRules    = 100_000
	// MaxRulesText bounds the lines of all rules together, so that what can be listed can be loaded.
	MaxRulesText = 64 << 20
	// MaxRuleFile has room for comments beside those lines.
	MaxRuleFile = MaxRulesText + 16<<20

	maxExactCount = int64(1e6) // for the algorithms that remember each grant
	maxSlices     = 1000
	maxUsage      = int64(1e18)
	minPeriod     = millisecond
	maxPeriod     = 3653 * int64(syntax.Day)
	maxDebt       = int64(syntax.Longest)
)

const (
	millisecond = int64(time.Millisecond)
	second      = int64(time.Second)

	// Never is the wait of a call that cannot pass.
	Never int64 = math.MaxInt64
)

// RoundUp converts a time to whole units as replies give it: rounded up, and Never as -1.
func RoundUp(ns int64, unit time.Duration) int64 {
	if ns == Never {
		return -1
	}
	return int64((uint64(ns) + uint64(unit) - 1) / uint64(unit))
}
