package engine

// freeRuleMemory is what rules may take without counting against the memory cap.
// It holds about 80,000 rules of one limit, and is part of what any node needs.
const freeRuleMemory = 32 << 20

var (
	errManyRules  = Invalidf("there can be at most %d rules", MaxRules)
	errRulesText  = Invalidf("the lines of all rules together can be at most 64 MiB")
	errRuleMemory = &Error{NoMemory, "the rules would take more than 32 MiB and half of --max-memory: raise it, or use fewer rules or limits"}
)

// rulesSize is how large some rules are, by each measure that has a bound.
type rulesSize struct{ rules, text, memory int64 }

// sizeOf returns the size of a rule, or the zero size for nil.
func sizeOf(rule *Rule) rulesSize {
	if rule == nil {
		return rulesSize{}
	}
	return rulesSize{1, int64(len(rule.line) + len("\n")), rule.memory()}
}

func (s rulesSize) plus(other rulesSize) rulesSize {
	return rulesSize{s.rules + other.rules, s.text + other.text, s.memory + other.memory}
}

func (s rulesSize) minus(other rulesSize) rulesSize {
	return s.plus(rulesSize{-other.rules, -other.text, -other.memory})
}

// charge returns the bytes that count against the memory cap.
func (s rulesSize) charge() int64 { return max(0, s.memory-freeRuleMemory) }

// check returns the error for rules that are too large. They may have only half
// of the cap, but that half whatever keys hold: a flood must not stop its own BLOCK.
func (s rulesSize) check(maxMemory int64) *Error {
	switch {
	case s.rules > MaxRules:
		return errManyRules
	case s.text > MaxRulesText:
		return errRulesText
	case s.charge() > maxMemory/2:
		return errRuleMemory
	}
	return nil
}
