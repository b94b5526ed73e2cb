package engine

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"throttled/engine/internal/zone"
	"throttled/engine/syntax"
)

const byteOrderMark = "\ufeff"

// ruleParser reads lines of rules.
type ruleParser struct {
	now int64
	// format is the cluster's. A rule that needs a later one is refused.
	format Format
	// stored says that some release has accepted the text, so that nothing in it may be refused.
	stored    bool
	maxMemory int64
	// chooseEnd is called for each rule, with the length of its FOR or with 0, and returns when the rule ends.
	chooseEnd func(rule *Rule, length int64) int64
	// adoptable is the temporary rules whose ends a file's lines with FOR take over.
	adoptable map[fingerprint]*Rule
	// usedFormat2 says that some rule would have been refused in format 1.
	usedFormat2 bool

	// shared has each list of limits by its text: many rules have the same, and stay in the cache together.
	shared map[string][]Limit
	// These belong to the present rule.
	words     [][]byte
	line      []byte
	forLength int64
}

func newRuleParser(now int64, format Format) *ruleParser {
	return &ruleParser{
		now: now, format: format, maxMemory: math.MaxInt64, shared: map[string][]Limit{},
		chooseEnd: func(_ *Rule, length int64) int64 { return now + length },
	}
}

// pacedLoop makes a long loop rest now and then. On a busy core only a sleep lets waiting clients be noticed.
type pacedLoop struct{ bytes int }

// rest is told how many bytes the loop has just worked on.
func (l *pacedLoop) rest(bytes int) {
	const stint = 256 << 10
	l.bytes += bytes + 64
	if l.bytes > stint {
		l.bytes = 0
		time.Sleep(time.Millisecond)
	}
}

// parseText reads a rule from each line, and leaves out the temporary ones that have ended.
func (p *ruleParser) parseText(text []byte) (*ruleSet, *Error) {
	rules := new(ruleSet)
	var line []byte
	var pace pacedLoop
	for number := 1; len(text) > 0; number++ {
		end := bytes.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		line = append(line[:0], bytes.TrimPrefix(text[:end], []byte(byteOrderMark))...)
		if bytes.HasPrefix(text[end:], []byte("\r\n")) {
			end++
		}
		text = text[min(end+1, len(text)):]
		if err := p.addLine(rules, line); err != nil {
			return nil, &Error{err.Code, "line " + strconv.Itoa(number) + ": " + err.Text}
		}
		pace.rest(len(line))
	}
	rules.dropEnded(p.now)
	return rules, nil
}

func (p *ruleParser) addLine(rules *ruleSet, line []byte) *Error {
	if bytes.IndexByte(line, 0) >= 0 {
		return Invalidf(`there is a NUL byte: save the text as UTF-8, not UTF-16, and write a NUL in a pattern as "\x00"`)
	}
	if pasted := syntax.PastedInFirstWord(line); pasted != "" && !p.stored {
		return Invalidf(`the pattern has %s: delete that, or if keys really have it, put the pattern in straight quotes (")`, pasted)
	}
	hasFalseSpace := bytes.ContainsRune(line, '\u00a0')
	rule, err := p.parseLine(line)
	if err != nil && hasFalseSpace {
		return Invalidf("%s; the line has a no-break space (U+00A0), which does not separate words", err.Text)
	}
	if rule == nil {
		return err
	}
	if !p.stored && rules.spellings(rule.Layer, rule.Pattern) != nil {
		return Invalidf("the %s rule for %s is given twice", rule.Layer, showPattern(rule.Pattern))
	}
	rules.layers[rule.Layer].set(rule.Pattern, rule)
	if p.stored {
		return nil
	}
	return rules.size().check(p.maxMemory)
}

// parseCommand reads the rule of a CL.RULE SET. It overwrites line.
func (p *ruleParser) parseCommand(line []byte) (*Rule, *Error) {
	rule, err := p.parseLine(line)
	if len(p.words) == 0 && err == nil {
		return nil, Invalidf("a rule needs a pattern")
	}
	if len(p.words) > 0 && syntax.PastedAtStart(p.words[0]) != "" {
		return nil, Invalidf(`the pattern starts with %s: delete that, and quote with straight quotes (")`, syntax.PastedAtStart(p.words[0]))
	}
	if err == nil && rule.until <= p.now {
		return nil, Invalidf("UNTIL has already passed")
	}
	return rule, err
}

// parseLine returns no rule for a blank line or a comment. It overwrites line.
func (p *ruleParser) parseLine(line []byte) (*Rule, *Error) {
	words, splitErr := syntax.Split(p.words[:0], line, true)
	p.words, p.forLength = words, 0
	if splitErr != nil {
		return nil, Invalidf("%s", splitErr)
	}
	if len(words) == 0 {
		return nil, nil
	}
	if err := p.checkPattern(words[0]); err != nil {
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
	if until := p.chooseEnd(rule, p.forLength); p.forLength != 0 {
		rule.endAt(until)
	}
	return rule, nil
}

func (p *ruleParser) checkPattern(pattern []byte) *Error {
	prefix := bytes.TrimSuffix(pattern, []byte("*"))
	if bytes.IndexByte(prefix, '*') >= 0 {
		return Invalidf("pattern %s has a * before its end: a pattern is an exact key, a prefix and one *, or an address range", syntax.Show(pattern))
	}
	if len(prefix) > MaxKey {
		return Invalidf("a pattern is at most 16 KiB")
	}
	if p.stored {
		return nil
	}
	_, network, err := syntax.CutRange(pattern)
	if err != nil {
		return Invalidf("in pattern %s, %s", syntax.Show(pattern), err)
	}
	if network.IsValid() {
		return p.useFormat2("an address range")
	}
	return nil
}

func (p *ruleParser) useFormat2(feature string) *Error {
	p.usedFormat2 = true
	if p.format < Format2 {
		return needsUpgrade(feature)
	}
	return nil
}

// checkOffset sees to a limit whose calendar is that of FROM's offset. Format 1 took such a calendar
// to be UTC's, so a rule that was stored in it is made to say so, and keeps its dates.
func (p *ruleParser) checkOffset(limit *Limit) *Error {
	switch {
	case !zone.IsOffset(limit.zone):
	case !p.stored:
		return p.useFormat2("FROM with an offset and no TZ")
	case p.format < Format2:
		limit.zone = time.UTC
		p.write("TZ", "UTC")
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
		if err := limit.parse(words[:length], p.stored); err != nil {
			return nil, err
		}
		for i := range len(limits) - 1 {
			if limits[i].sameAs(limit) {
				return nil, Invalidf("the rule names one limit twice: two %s limits need different periods, or PERCALL on one", limit.algorithm)
			}
		}
		p.writeLimit(words[:length])
		if err := p.checkOffset(limit); err != nil {
			return nil, err
		}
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
	if low == 0 && !p.stored {
		return Invalidf("ADAPT's low must be above 0: no load is below that, so the limit would never climb back")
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
		var until time.Time
		until, err = parseInstant(keyword, value)
		rule.until = until.UnixNano()
		p.write(keyword, strings.ToUpper(string(value)))
		return err
	}
	p.forLength, err = ParseDuration(keyword, value, minPeriod, maxPeriod)
	return err
}
