package resp

import (
	"math"

	"throttled/engine"
	"throttled/engine/syntax"
)

// This file parses the calls that have no limit in them.

func parseKeys(c *conn, call *engine.Call, args [][]byte) *engine.Error {
	if keys := len(args) - 1; keys > engine.MaxClauses {
		// A transaction has paid for the keys that it queued, but not for those that its scripts add.
		if !c.keysLoan.cover((c.keys + keys - c.tx.keys) * engine.ClauseSize) {
			return errOverloaded
		}
		c.keys += keys
	}
	c.batch.ReserveClauses(len(args) - 1)
	for _, key := range args[1:] {
		if _, err := c.addClause(call, key); err != nil {
			return err
		}
	}
	return nil
}

func parseLease(c *conn, call *engine.Call, args [][]byte) *engine.Error {
	clause, err := c.addClause(call, args[1])
	if err == nil {
		clause.Lease, err = parseName("a lease name", args[2], engine.MaxName)
	}
	return err
}

// maxGlob bounds a pattern, because matching can cost its length times the key's.
const maxGlob = 1024

func parseGlob(word []byte) ([]byte, *engine.Error) {
	if len(word) > maxGlob {
		return nil, engine.Invalidf("a pattern is at most %d bytes", maxGlob)
	}
	return word, nil
}

func parseKeysPattern(_ *conn, call *engine.Call, args [][]byte) (err *engine.Error) {
	call.Text, err = parseGlob(args[1])
	return err
}

var (
	matchAll = []byte("*")
	// matchNone is a class with nothing in it.
	matchNone = []byte("[]")
)

const defaultCount = 10

func parseScan(_ *conn, call *engine.Call, args [][]byte) (err *engine.Error) {
	var ok bool
	if call.N, ok = syntax.Int(args[1]); !ok || call.N < 0 {
		return engine.Invalidf("invalid cursor %s: start with 0", syntax.Show(args[1]))
	}
	call.Text, call.Within = matchAll, defaultCount
	otherType := false
	for args = args[2:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && syntax.Is(args[0], "MATCH"):
			call.Text, err = parseGlob(args[1])
		case len(args) > 1 && syntax.Is(args[0], "COUNT"):
			call.Within, err = engine.ParseInt("COUNT", args[1], 1, math.MaxInt64)
		case len(args) > 1 && syntax.Is(args[0], "TYPE"):
			otherType = !syntax.Is(args[1], "STRING")
		default:
			return syntaxError(args[0], "MATCH pattern, COUNT n or TYPE type")
		}
	}
	if otherType {
		call.Text = matchNone
	}
	return err
}

func syntaxError(word []byte, expected string) *engine.Error {
	return engine.Invalidf("syntax error at %s: expected %s", syntax.Show(word), expected)
}

func parseFlush(_ *conn, _ *engine.Call, args [][]byte) *engine.Error {
	if last := args[len(args)-1]; len(args) > 2 || len(args) == 2 && !syntax.Is(last, "ASYNC") && !syntax.Is(last, "SYNC") {
		return syntaxError(last, "ASYNC, SYNC or nothing")
	}
	return nil
}

func parseTop(_ *conn, call *engine.Call, args [][]byte) (err *engine.Error) {
	call.N = defaultCount
	for args = args[1:]; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case call.Text == nil && syntax.Is(args[0], "DENIED"):
			call.Text = []byte(engine.Denied.String())
		case call.Text == nil && syntax.Is(args[0], "ALLOWED"):
			call.Text = []byte(engine.Allowed.String())
		case len(args) > 1 && syntax.Is(args[0], "COUNT"):
			args = args[1:]
			call.N, err = engine.ParseInt("COUNT", args[0], 1, engine.MaxTop)
		default:
			return syntaxError(args[0], "[DENIED|ALLOWED] [COUNT n]")
		}
	}
	return err
}

func parseReport(_ *conn, call *engine.Call, args [][]byte) (err *engine.Error) {
	call.Text = args[1]
	call.N, err = engine.ParseLoad("load", args[2])
	return err
}

// parseRuleSet writes the rule as a line, which the engine reads as it would one of a file.
func parseRuleSet(_ *conn, call *engine.Call, args [][]byte) *engine.Error {
	for _, word := range args[2:] {
		call.Text = append(append(call.Text, syntax.Quote(word)...), ' ')
		if len(call.Text) > 8*engine.MaxKey { // room for the longest pattern, all in escapes
			return engine.Invalidf("the rule is too long: a pattern is at most 16 KiB")
		}
	}
	call.Text = call.Text[:len(call.Text)-1]
	return nil
}

func parseRuleDel(_ *conn, call *engine.Call, args [][]byte) *engine.Error {
	call.Text = args[2]
	switch last := args[len(args)-1]; {
	case len(args) == 3:
		call.N = int64(engine.Standing)
	case len(args) == 4 && syntax.Is(last, "TEMPORARY"):
		call.N = int64(engine.Temporary)
	case len(args) == 4 && syntax.Is(last, "SHADOW"):
		call.N = int64(engine.Shadow)
	default:
		return syntaxError(last, "TEMPORARY, SHADOW or nothing")
	}
	return nil
}

func parseRuleGet(c *conn, call *engine.Call, args [][]byte) *engine.Error {
	if len(args) != 3 && (len(args) != 5 || !syntax.Is(args[3], "RULE")) {
		return syntaxError(args[3], "RULE name or nothing")
	}
	clause, err := c.addClause(call, args[2])
	if err == nil && len(args) == 5 {
		clause.Rule, err = parseName("a RULE name", args[4], engine.MaxKey)
	}
	return err
}

func parseRuleLoad(_ *conn, call *engine.Call, args [][]byte) *engine.Error {
	call.Text = args[2]
	return nil
}
