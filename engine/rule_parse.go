package engine

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"throttled/engine/syntax"
)

// parsedRules is the outcome of reading a text of rules.
type parsedRules struct {
	rules ruleSet
	// text is the rules' own lines, in which nothing depends on when they are read.
	text []byte
	err  *Error
}

// CheckRules reads rules as OpRuleLoad does at the time now, and returns their lines.
func CheckRules(text []byte, now int64) ([]string, error) {
	parsed := parseRules(text, now)
	if parsed.err != nil {
		return nil, parsed.err
	}
	return linesOf(slices.Collect(parsed.rules.all)), nil
}

func linesOf(rules []*Rule) []string {
	sortRules(rules)
	lines := make([]string, len(rules))
	for i, rule := range rules {
		lines[i] = rule.line
	}
	return lines
}

const byteOrderMark = "\ufeff"

// rulesPerStint is how many rules are read between rests. On a busy core only
// a sleep lets the clients that are waiting be noticed.
const rulesPerStint = 2048

// parseRules leaves out the temporary rules that have ended by now.
func parseRules(text []byte, now int64) (parsed parsedRules) {
	parser := ruleParser{now: now, shared: map[string][]Limit{}}
	number := 0
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	for line := range bytes.Lines(text) {
		number++
		rule, err := parser.parseLine(bytes.TrimPrefix(line, []byte(byteOrderMark)))
		if rule != nil && parsed.rules.layers[rule.Layer].set(rule.Pattern, rule) != nil {
			err = Invalidf("the %s rule for %s is given twice", rule.Layer, syntax.Show([]byte(rule.Pattern)))
		}
		if parsed.rules.len() > MaxRules {
			err = errManyRules
		}
		if err != nil {
			return parsedRules{err: Invalidf("line %d: %s", number, err.Text)}
		}
		if rule != nil && rule.until > now {
			if parsed.text = append(append(parsed.text, rule.line...), '\n'); parsed.rules.len()%rulesPerStint == 0 {
				time.Sleep(time.Millisecond)
			}
		}
	}
	parsed.rules.dropEnded(now)
	return parsed
}

// ruleParser reads lines of rules.
type ruleParser struct {
	now int64
	// shared has each list of limits by its text: many rules have the same, and stay in the cache together.
	shared map[string][]Limit
	words  [][]byte
	line   []byte
}

// parseLine returns no rule for a blank line or a comment. It overwrites line.
func (p *ruleParser) parseLine(line []byte) (*Rule, *Error) {
	if bytes.IndexByte(line, 0) >= 0 {
		return nil, Invalidf(`there is a NUL byte: save the text as UTF-8, not UTF-16, and write a NUL in a pattern as "\x00"`)
	}
	words, splitErr := syntax.Split(p.words[:0], line, true)
	if p.words = words; splitErr != nil {
		return nil, Invalidf("%s", splitErr)
	}
	if len(words) == 0 {
		return nil, nil
	}
	if err := checkPattern(words[0]); err != nil {
		return nil, err
	}
	rule := newRule(words[0])
	p.line = append(p.line[:0], syntax.Quote(words[0])...)
	rest, err := p.parseVerdict(rule, words[1:])
	for err == nil && len(rest) > 0 {
		rest, err = p.parseModifier(rule, rest)
	}
	if err != nil {
		return nil, err
	}
	rule.line = string(p.line)
	return rule, nil
}

func checkPattern(pattern []byte) *Error {
	prefix := bytes.TrimSuffix(pattern, []byte("*"))
	if bytes.IndexByte(prefix, '*') >= 0 {
		return Invalidf("pattern %s has a * before its end: a pattern is an exact key, or a prefix and one *", syntax.Show(pattern))
	}
	if len(prefix) > MaxKey {
		return Invalidf("a pattern is at most 16 KiB")
	}
	return nil
}

func (p *ruleParser) write(words ...string) {
	for _, word := range words {
		p.line = append(append(p.line, ' '), word...)
	}
}

// parseVerdict reads BLOCK, UNLIMITED or the limits, and returns the words that follow.
func (p *ruleParser) parseVerdict(rule *Rule, words [][]byte) ([][]byte, *Error) {
	if len(words) > 0 && (syntax.Is(words[0], "BLOCK") || syntax.Is(words[0], "UNLIMITED")) {
		rule.block = syntax.Is(words[0], "BLOCK")
		p.write(strings.ToUpper(string(words[0])))
		return words[1:], nil
	}
	start := len(p.line)
	var room [MaxLimits]Limit
	for limits := room[:0]; ; words = words[1:] {
		if len(words) == 0 {
			return nil, Invalidf("a limit is missing: after the pattern write one such as token-bucket 100 1m, or BLOCK or UNLIMITED")
		}
		if len(limits) == MaxLimits {
			return nil, Invalidf("a rule has at most %d limits", MaxLimits)
		}
		limit, length := extend(&limits), limitLength(words)
		if err := limit.Parse(words[:length]); err != nil {
			return nil, err
		}
		for i := range len(limits) - 1 {
			if limits[i].sameAs(limit) {
				return nil, Invalidf("the rule names one limit twice: two %s limits need different periods, or PERCALL on one", limit.algorithm)
			}
		}
		p.writeLimit(words[:length])
		if words = words[length:]; len(words) == 0 || !syntax.Is(words[0], "AND") {
			if rule.limits = p.shared[string(p.line[start:])]; rule.limits == nil {
				rule.limits = slices.Clone(limits)
				p.shared[string(p.line[start:])] = rule.limits
			}
			return words, nil
		}
		p.write("AND")
	}
}

func limitLength(words [][]byte) int {
	length := LimitWords
	for length < len(words) && OptionWords(words[length]) > 0 {
		length += OptionWords(words[length])
	}
	return min(length, len(words))
}

// writeLimit keeps the numbers as they were typed, and puts the words in their usual letter case.
func (p *ruleParser) writeLimit(words [][]byte) {
	var previous option
	for i, word := range words {
		opt, name := optionNamed(word)
		switch {
		case i == 0:
			p.write(strings.ReplaceAll(strings.ToLower(string(word)), "_", "-"))
		case opt != 0:
			p.write(name)
		case previous == optFrom || syntax.Is(word, "UTC"):
			p.write(strings.ToUpper(string(word)))
		case previous == optZone:
			p.write(string(word))
		default:
			p.write(strings.ToLower(string(word)))
		}
		previous = opt
	}
}

// parseModifier reads one of ADAPT, SHADOW, FOR and UNTIL, and returns the words that follow.
func (p *ruleParser) parseModifier(rule *Rule, words [][]byte) ([][]byte, *Error) {
	word := strings.ToUpper(string(words[0]))
	values, known := map[string]int{"ADAPT": 2, "SHADOW": 0, "FOR": 1, "UNTIL": 1}[word]
	switch {
	case !known && len(rule.limits) > 0:
		err := rule.limits[len(rule.limits)-1].UnknownOption(words[0])
		err.Text += "; further limits follow with AND, and after the last come ADAPT and one of SHADOW, FOR and UNTIL"
		return nil, err
	case len(rule.limits) == 0 && values != 1:
		return nil, Invalidf("BLOCK and UNLIMITED take only FOR or UNTIL, not %s", syntax.Show(words[0]))
	case len(words) <= values:
		return nil, Invalidf("%s needs %d value(s) after it", word, values)
	case word == "ADAPT":
		return words[3:], p.parseAdapt(rule, words[1], words[2])
	case rule.Layer != Standing:
		return nil, Invalidf("a rule takes only one of SHADOW, FOR and UNTIL")
	case word == "SHADOW":
		rule.Layer = Shadow
		p.write(word)
		return words[1:], nil
	default:
		return words[2:], p.parseEnd(rule, word, words[1])
	}
}

func (p *ruleParser) parseAdapt(rule *Rule, lowWord, highWord []byte) *Error {
	if rule.adapts {
		return Invalidf("ADAPT is given twice")
	}
	low, err := ParseLoad("ADAPT's low", lowWord)
	if err != nil {
		return err
	}
	high, err := ParseLoad("ADAPT's high", highWord)
	if err != nil {
		return err
	}
	if low > high {
		return Invalidf("ADAPT's low must not be above its high")
	}
	rule.adapts, rule.low, rule.high = true, int16(low), int16(high)
	p.write("ADAPT", string(lowWord), string(highWord))
	return nil
}

func (p *ruleParser) parseEnd(rule *Rule, keyword string, value []byte) (err *Error) {
	rule.Layer = Temporary
	if keyword == "UNTIL" {
		rule.until, err = parseInstant(keyword, value)
		p.write(keyword, strings.ToUpper(string(value)))
		return err
	}
	length, err := ParseDuration(keyword, value, minPeriod, maxPeriod)
	rule.until = p.now + length
	p.write("UNTIL", time.Unix(0, rule.until).UTC().Format(time.RFC3339Nano))
	return err
}
