// Package rules owns the limits that operators keep on the server: how a rule is
// written, which rule applies to a key, and what a rules file means.
//
// A [Rule] is a pattern and what applies to the keys that match it. A [Parser]
// reads rules from text, and a [Set] holds them and finds the one for a key. The
// package knows nothing of calls or of what keys have used. It takes no locks: many
// goroutines may search a Set at once, but whoever changes one must keep all others out.
//
// To add a word to a rule, start from Parser.parseModifier. An option of a
// single limit belongs in package limit instead.
package rules
