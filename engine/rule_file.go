package engine

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"throttled/engine/syntax"
)

// fingerprint stands for what a rule means, however it is spelt.
type fingerprint [16]byte

// fingerprintOf covers all of a rule but its end, and then end, which is the caller's account of that.
func fingerprintOf(rule *Rule, end ...int64) fingerprint {
	meaning := append(appendBytes(make([]byte, 0, 256), rule.Pattern), byte(rule.Layer), flag(1, rule.block)|flag(2, rule.adapts))
	meaning = appendUvarint(appendUvarint(meaning, int64(rule.low)), int64(rule.high))
	meaning = appendUvarint(meaning, int64(len(rule.limits)))
	for i := range rule.limits {
		meaning = rule.limits[i].appendWhole(meaning)
	}
	for _, part := range end {
		meaning = appendInt64(meaning, part)
	}
	sum := sha256.Sum256(meaning)
	return fingerprint(sum[:len(fingerprint{})])
}

// digestOf stands for a set of rules. It sorts its argument.
func digestOf(rules []fingerprint) string {
	slices.SortFunc(rules, func(a, b fingerprint) int { return bytes.Compare(a[:], b[:]) })
	hash := sha256.New()
	for _, rule := range rules {
		hash.Write(rule[:])
	}
	return hex.EncodeToString(hash.Sum(nil)[:len(fingerprint{})])
}

// lastingDigest stands for those of the rules that are not temporary.
func lastingDigest(rules []*Rule) string {
	var lasting []fingerprint
	for _, rule := range rules {
		if rule.Layer != Temporary {
			lasting = append(lasting, fingerprintOf(rule))
		}
	}
	return digestOf(lasting)
}

// loadedFile is what is replicated about the file that owns the rules. It never changes.
type loadedFile struct {
	digest string
	// ends has the end of each line with FOR. It keeps those that have passed, so that a later load does not start them again.
	ends map[fingerprint]int64
}

func (f *loadedFile) appendTo(dst []byte) []byte {
	dst = appendUvarint(appendBytes(dst, f.digest), int64(len(f.ends)))
	for line, end := range f.ends {
		dst = appendInt64(append(dst, line[:]...), end)
	}
	return dst
}

func decodeLoadedFile(in *reader) *loadedFile {
	f := &loadedFile{digest: string(in.bytes()), ends: map[fingerprint]int64{}}
	for n := in.uvarint(); n > 0 && !in.failed; n-- {
		var line fingerprint
		copy(line[:], in.take(len(line)))
		f.ends[line] = in.int64()
	}
	return f
}

var errBlankFile = Invalidf("the file is empty, as if it were still being written: for no rules, give it a comment line")

// parseFile is parseText for a rules file. A line with FOR keeps the end that it has in previous, which may be nil.
func (p *ruleParser) parseFile(text []byte, previous *loadedFile) (*ruleSet, *Error) {
	if len(bytes.TrimSpace(bytes.TrimPrefix(text, []byte(byteOrderMark)))) == 0 {
		return nil, errBlankFile
	}
	file := &loadedFile{ends: map[fingerprint]int64{}}
	var lines []fingerprint
	p.chooseEnd = func(rule *Rule, length int64) int64 {
		line := fingerprintOf(rule, rule.until, length)
		lines = append(lines, line)
		if length == 0 {
			return rule.until
		}
		file.ends[line] = p.now + length
		if previous != nil && previous.ends[line] != 0 {
			file.ends[line] = previous.ends[line]
		} else if twin := p.adoptable[fingerprintOf(rule)]; twin != nil {
			file.ends[line] = min(twin.until, p.now+length)
		}
		return file.ends[line]
	}
	rules, err := p.parseText(text)
	if err != nil {
		return nil, err
	}
	file.digest, rules.file = digestOf(lines), file
	return rules, nil
}

// RuleFile is a rules file that has been checked.
type RuleFile struct {
	Text []byte
	// Digest is the same for two files if their rules mean the same. FOR counts by its length, not by when it is read.
	Digest string

	// The rest is for format 1, in which the cluster keeps no digest.
	lasting      string
	dated        []*Rule
	needsFormat2 bool
}

// ReadRuleFile checks the text of a rules file at the time now. It also returns its rules, as CL.RULE LIST would.
func ReadRuleFile(text []byte, now int64) (*RuleFile, []string, *Error) {
	parser := newRuleParser(now, NewestFormat)
	rules, err := parser.parseFile(text, nil)
	if err != nil {
		return nil, nil, err
	}
	all := rules.listed(now)
	file := &RuleFile{Text: text, Digest: rules.file.digest, lasting: lastingDigest(all), needsFormat2: parser.usedFormat2}
	for rule := range rules.layers[Temporary].all {
		if rules.file.ends[fingerprintOf(rule, Never, rule.until-now)] == 0 { // it is written with UNTIL
			file.dated = append(file.dated, rule)
		}
	}
	return file, linesOf(all), nil
}

// FileDigest returns the digest of the file that owns the rules, or "" if none does.
func (e *Engine) FileDigest() string {
	e.gate.RLock()
	defer e.gate.RUnlock()
	if e.rules.file == nil {
		return ""
	}
	return e.rules.file.digest
}

// Enforces reports whether the rules in force at the time now are a file's. In
// format 1 it has to compare them all, and cannot tell about lines with FOR.
func (e *Engine) Enforces(file *RuleFile, now int64) bool {
	if e.Format() >= Format2 {
		return e.FileDigest() == file.Digest
	}
	rules, temporary := e.Rules(), map[fingerprint]bool{}
	for _, rule := range rules {
		if rule.Layer == Temporary {
			temporary[fingerprintOf(rule, rule.until)] = true
		}
	}
	isMissing := func(rule *Rule) bool { return rule.until > now && !temporary[fingerprintOf(rule, rule.until)] }
	return !file.needsFormat2 && lastingDigest(rules) == file.lasting && !slices.ContainsFunc(file.dated, isMissing)
}

// describeChanges returns labels and values in turn, which say how the rules in after differ from those in before.
func describeChanges(before, after []*Rule) []string {
	type place struct {
		pattern string
		layer   Layer
	}
	gone := map[place]*Rule{}
	for _, rule := range before {
		gone[place{rule.Pattern, rule.Layer}] = rule
	}
	var added, changed, removed []*Rule
	for _, rule := range after {
		at := place{rule.Pattern, rule.Layer}
		if old := gone[at]; old == nil {
			added = append(added, rule)
		} else if old.line != rule.line {
			changed = append(changed, rule)
		}
		delete(gone, at)
	}
	for _, rule := range gone {
		removed = append(removed, rule)
	}
	return []string{"added", summarize(added), "changed", summarize(changed), "removed", summarize(removed)}
}

// summarize gives the number of rules, and the start of the first few.
func summarize(rules []*Rule) string {
	const mostRules, mostBytes = 10, 200
	if len(rules) == 0 {
		return "0"
	}
	lines := linesOf(rules)
	shown := lines[:min(len(lines), mostRules)]
	for i, line := range shown {
		if len(line) > mostBytes {
			shown[i] = strings.ToValidUTF8(line[:mostBytes], "") + "..."
		}
	}
	summary := strconv.Itoa(len(lines)) + ": " + strings.Join(shown, "; ")
	if len(lines) > len(shown) {
		summary += fmt.Sprintf("; and %d more", len(lines)-len(shown))
	}
	return summary
}

func showPattern(pattern string) string { return syntax.Show([]byte(pattern)) }
