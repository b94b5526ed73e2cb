package engine

import (
	"bytes"
	"compress/flate"
	"fmt"
	"io"
)

// encodeLoad returns the change that loads some rules, on behalf of a file if one is given.
// The lines are deflated, which shrinks them about tenfold: calls wait while the entry is replicated.
func encodeLoad(file *loadedFile, rules []*Rule) (kind byte, change []byte) {
	kind = changeRuleLoad
	if file != nil {
		kind, change = changeRuleFile, file.appendTo(nil)
	}
	packed := bytes.NewBuffer(change)
	w, _ := flate.NewWriter(packed, flate.BestSpeed) // nothing here can fail
	var pace pacedLoop
	for _, rule := range rules {
		_, _ = io.WriteString(w, rule.line+"\n")
		pace.rest(len(rule.line))
	}
	_ = w.Close()
	return kind, packed.Bytes()
}

// decodeRules reads the rules in a change that sets or loads some.
func decodeRules(kind byte, change []byte, format Format) (*ruleSet, error) {
	var file *loadedFile
	if kind == changeRuleFile {
		in := reader{rest: change}
		file = decodeLoadedFile(&in)
		change = in.rest
	}
	if kind != changeRuleSet {
		var err error
		if change, err = io.ReadAll(flate.NewReader(bytes.NewReader(change))); err != nil {
			return nil, errMalformed
		}
	}
	parser := newRuleParser(0, format)
	parser.stored = true
	rules, err := parser.parseText(change)
	if err != nil {
		return nil, fmt.Errorf("a stored rule cannot be read: %w", err)
	}
	rules.file = file
	return rules, nil
}

// dumpRules appends the changes that give an empty engine this one's format and rules.
func (e *Engine) dumpRules(dst []byte) []byte {
	e.gate.RLock()
	format, file := e.Format(), e.rules.file
	owned, temporary := e.rules.in(Standing, Shadow, declared), e.rules.in(Temporary)
	e.gate.RUnlock()
	if format >= Format2 {
		dst = appendBytes(append(dst, changeFormat), []byte{byte(format)})
	}
	kind, change := encodeLoad(file, owned)
	dst = appendBytes(append(dst, kind), change)
	for _, rule := range temporary {
		dst = appendBytes(append(dst, changeRuleSet), rule.line)
	}
	return dst
}
