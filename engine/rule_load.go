package engine

// ruleLoad is a text of rules that has been read and is ready to be swapped in.
// All that takes long happens before the gate is closed, so calls hardly wait for a load.
type ruleLoad struct {
	rules *ruleSet
	// kind and change are how the load is replicated.
	kind   byte
	change []byte
	// summary is the Items of a file's load.
	summary []string
	// adopts says that the file is the first to own the rules, and takes over the temporary ones that it has too.
	adopts bool
	err    *Error
}

// prepareLoad reads the text of an OpRuleLoad or an OpRuleFile.
func (e *Engine) prepareLoad(c *Call, now int64) (load ruleLoad) {
	e.loading.Lock()
	defer e.loading.Unlock()
	parser := newRuleParser(now, e.Format())
	parser.maxMemory = e.options.MaxMemory
	if c.Op == OpRuleFile {
		load = e.prepareFile(parser, c.Text)
	} else {
		load.rules, load.err = parser.parseText(c.Text)
	}
	if load.err == nil {
		load.kind, load.change = encodeLoad(load.rules.file, load.rules.in(Standing, Temporary, Shadow))
	}
	return load
}

func (e *Engine) prepareFile(parser *ruleParser, text []byte) (load ruleLoad) {
	e.gate.RLock()
	previous, owned, temporary := e.rules.file, e.rules.in(Standing, Shadow, declared), e.rules.in(Temporary)
	e.gate.RUnlock()
	load.rules, load.err = parser.parseFile(text, previous)
	if load.err != nil {
		return load
	}
	// Release 1 did not record which temporary rules came from its file. If all else
	// shows that it was this file, its lines with FOR keep the ends that they were given.
	load.adopts = previous == nil
	if load.adopts && len(load.rules.file.ends) > 0 && len(temporary) > 0 && lastingDigest(owned) == lastingDigest(load.rules.in(Standing, Shadow)) {
		parser.adoptable = map[fingerprint]*Rule{}
		for _, rule := range temporary {
			parser.adoptable[fingerprintOf(rule)] = rule
		}
		load.rules, _ = parser.parseFile(text, nil) // it has been read once without an error
	}
	load.summary = describeChanges(owned, load.rules.listed(parser.now))
	if parser.format < Format2 {
		load.rules.file, load.adopts = nil, false
	}
	return load
}

// loadRules swaps in the rules that prepareLoad has read. Number is how many there are.
func (r *run) loadRules(c *Call) *Error {
	load := &r.loads[0]
	r.loads = r.loads[1:]
	if c.Op == OpRuleLoad && r.engine.fileOwnsRules() {
		return errFileOwned
	}
	if load.err != nil {
		return load.err
	}
	rules := &r.engine.rules
	revert := rules.load(load.rules)
	if err := rules.size().check(r.engine.options.MaxMemory); err != nil {
		revert()
		return err
	}
	r.recordShared(load.kind, load.change, undoStep{revert: revert})
	for rule := range load.rules.layers[Temporary].all {
		twin := rules.layers[Temporary].get(rule.Pattern)
		switch {
		case load.rules.file == nil:
			r.dropOtherSpellings(Temporary, rule.Pattern)
		case load.adopts && twin != nil && fingerprintOf(twin, twin.until) == fingerprintOf(rule, rule.until):
			r.dropRule(Temporary, rule.Pattern)
		}
	}
	c.Number, c.Items = int64(load.rules.len()), load.summary
	return nil
}

// disownRules gives the rules back to commands. All of them stay in force.
func (r *run) disownRules(*Call) *Error {
	rules := &r.engine.rules
	if rules.file == nil {
		return nil
	}
	v := view{now: r.now}
	for _, rule := range rules.in(declared) {
		if v.sees(rule) && !v.sees(rules.layers[Temporary].get(rule.Pattern)) {
			r.putRule(rule)
		}
	}
	r.recordShared(changeRuleDisown, nil, undoStep{revert: rules.disown()})
	return nil
}
