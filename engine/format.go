package engine

import (
	"bytes"
	"time"

	"throttled/engine/internal/zone"
)

// Format is the version of what an engine writes, and of how it reads a rule.
// All members of a cluster have the same one, which is the newest that all of them know.
type Format uint8

// The formats. Their values are stored.
const (
	Format1 Format = 1 // release 0.1.0
	Format2 Format = 2

	NewestFormat = Format2
)

// Format returns the engine's format. A new engine has the newest, and one that has been cleared the oldest.
func (e *Engine) Format() Format { return Format(e.format.Load()) }

// Upgrade raises the engine's format. No journal may be open.
func (e *Engine) Upgrade(to Format) {
	e.gate.Lock()
	defer e.gate.Unlock()
	e.setFormat(max(to, e.Format()))
}

func (e *Engine) setFormat(format Format) {
	e.format.Store(uint32(format))
	e.rules.withoutRanges = format < Format2
}

// ForeignZones lists the time zones that stored rules or older peers have named, and that are not built in.
func ForeignZones() []string { return zone.Foreign() }

func needsUpgrade(feature string) *Error {
	return Invalidf("%s needs data format 2, which the cluster gets once every member has been upgraded: CL.NODE LIST shows their releases", feature)
}

// readAsFormat1 gives the limits of a call the meaning that release 1 gave them:
// FROM's offset does not choose the calendar. Callers of that release must not
// get an error while it is being replaced.
func (c *Call) readAsFormat1() {
	for i := range c.Clauses {
		if limit := c.Clauses[i].Limit; limit != nil && zone.IsOffset(limit.zone) {
			limit.zone = time.UTC
		}
	}
}

// Downgrade makes a batch fit for a leader that knows only format 1. A call
// that such a leader would misread is replaced by one that does nothing. When
// the batch has run, or has not, restore puts those calls back with their errors.
func (b *Batch) Downgrade(now int64) (restore func()) {
	refused := map[int]Call{}
	for i := range b.Calls {
		c := &b.Calls[i]
		c.readAsFormat1()
		if err := c.checkForFormat1(now); err != nil {
			c.Result = Result{Err: err}
			refused[i] = *c
			*c = Call{Op: OpSize, Group: c.Group}
		}
	}
	return func() {
		for i, c := range refused {
			b.Calls[i] = c
		}
	}
}

func (c *Call) checkForFormat1(now int64) *Error {
	parser := newRuleParser(now, Format1)
	switch c.Op {
	case OpRuleSet:
		_, err := parser.parseCommand(bytes.Clone(c.Text))
		return err
	case OpRuleLoad:
		_, err := parser.parseText(c.Text)
		return err
	case OpRuleGet:
		if c.Clauses[0].Rule != nil {
			return needsUpgrade("CL.RULE GET with RULE")
		}
	}
	return nil
}
