package cluster

import (
	"bytes"
	"errors"
	"log/slog"
	"time"

	"throttled/engine"
)

// RuleFile checks each version of the file that owns the rules before it is loaded.
type RuleFile struct {
	Logger *slog.Logger
	// Text is the last version that was accepted, and is not nil after that.
	Text  []byte
	rules int
}

// Accept makes text the file's version, or says why the old rules must stay.
func (f *RuleFile) Accept(text []byte) error {
	lines, err := engine.CheckRules(text, time.Now().UnixNano())
	if err != nil {
		return err
	}
	switch {
	case len(lines) == 0 && f.rules > 0:
		return errors.New("the file has no rules, as if it were being written: to drop them all, restart with it")
	case f.looksCut(text, len(lines)):
		return errors.New("the file seems to stop in the middle of a line, as if it were being written: end it with a line break")
	case len(lines) < f.rules:
		f.Logger.Warn("the rules file has fewer rules than it had", "before", f.rules, "now", len(lines))
	}
	f.Text, f.rules = append([]byte{}, text...), len(lines)
	return nil
}

// looksCut reports whether text ends without a line break, and either in part
// of a line that the last version had, or with fewer rules than that had.
func (f *RuleFile) looksCut(text []byte, rules int) bool {
	last := text[bytes.LastIndexAny(text, "\r\n")+1:]
	if len(last) == 0 {
		return false
	}
	for line := range bytes.Lines(f.Text) {
		if line = bytes.TrimRight(line, "\r\n"); len(line) > len(last) && bytes.HasPrefix(line, last) {
			return true
		}
	}
	return rules < f.rules && bytes.HasSuffix(f.Text, []byte("\n"))
}

func ruleFileBatch(text []byte) *engine.Batch {
	var b engine.Batch
	b.Add(engine.OpRuleFile).Text = text
	return &b
}

// LoadRuleFile replaces the standing and shadow rules with those in text, if
// this node is the leader or turns out to be the next one.
func (n *Node) LoadRuleFile(text []byte) error {
	n.ruleFile.Store(&text)
	return nil
}

// keepRuleFile loads a file that has changed, or forgets it once another node
// is known to lead. An election therefore never brings back a stale file.
func (n *Node) keepRuleFile() {
	if e := n.epoch.Load(); e != nil {
		n.submitRuleFile(e)
	} else if _, other := n.otherLeader(); other && n.ruleFile.Swap(nil) != nil {
		n.log.Info("this node's rules file is not loaded, because the leader's owns the rules")
	}
}

func (n *Node) submitRuleFile(e *epoch) {
	text := n.ruleFile.Swap(nil)
	if text == nil {
		return
	}
	b := ruleFileBatch(*text)
	t := e.begin(b)
	go func() {
		if call := &b.Calls[0]; t.wait() != answered {
			n.ruleFile.CompareAndSwap(nil, text) // loading it twice would do no harm
		} else if call.Err != nil {
			n.log.Error("the rules file cannot be loaded, so the old rules stay", "error", call.Err)
		} else {
			n.log.Info("loaded the rules file", "rules", call.Number)
		}
	}()
}
