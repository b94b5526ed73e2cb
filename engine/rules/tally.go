package rules

// Tally gathers a batch's additions to the counters of rules. Most calls of a batch are under the same
// few rules, and an atomic addition for each call would make the cores fight over those. The zero value is empty.
type Tally struct {
	lines [4]tallyLine
	used  int
}

type tallyLine struct {
	rule            *Rule
	allowed, denied uint64
}

// Add counts a call under a rule, which may be nil.
func (t *Tally) Add(rule *Rule, denied bool) {
	switch {
	case rule == nil:
	case denied:
		t.lineFor(rule).denied++
	default:
		t.lineFor(rule).allowed++
	}
}

func (t *Tally) lineFor(rule *Rule) *tallyLine {
	for i := range t.used {
		if t.lines[i].rule == rule {
			return &t.lines[i]
		}
	}
	if t.used == len(t.lines) {
		t.Flush()
	}
	t.used++
	t.lines[t.used-1].rule = rule
	return &t.lines[t.used-1]
}

// Flush adds what has been gathered to the rules' counters.
func (t *Tally) Flush() {
	for i := range t.used {
		line := &t.lines[i]
		if line.allowed > 0 {
			line.rule.Allowed.Add(line.allowed)
		}
		if line.denied > 0 {
			line.rule.Denied.Add(line.denied)
		}
		*line = tallyLine{}
	}
	t.used = 0
}
