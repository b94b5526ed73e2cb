package resp

import (
	"throttled/engine/call"
	"throttled/engine/rules"
	"throttled/engine/syntax"
)

// This file parses the calls that have no limit in them.

func parseKeys(c *conn, request *call.Call, args [][]byte) *call.Error {
	if keys := len(args) - 1; keys > call.MaxClauses {
		// A transaction has paid for the keys that it queued, but not for those that its scripts add.
		if !c.keysLoan.cover((c.keys + keys - c.tx.keys) * call.ClauseSize) {
			return errOverloaded
		}
		c.keys += keys
	}
	c.batch.ReserveClauses(len(args) - 1)
	for _, key := range args[1:] {
		c.batch.AddClause(request, key)
	}
	return nil
}

func parseLease(c *conn, request *call.Call, args [][]byte) *call.Error {
	c.batch.AddClause(request, args[1]).Lease = args[2]
	return nil
}

func parseKeysPattern(_ *conn, request *call.Call, args [][]byte) *call.Error {
	request.Query.(*call.Keys).Match = args[1]
	return nil
}

// matchNone is a class with nothing in it.
var matchNone = []byte("[]")

func parseScan(_ *conn, request *call.Call, args [][]byte) *call.Error {
	q := request.Query.(*call.Scan)
	var ok bool
	q.Cursor, ok = syntax.Int(args[1])
	if !ok {
		return call.Invalidf("invalid cursor %s: start with 0", syntax.Show(args[1]))
	}
	var err error
	otherType := false
	for args = args[2:]; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) > 1 && syntax.Is(args[0], "MATCH"):
			q.Match = args[1]
		case len(args) > 1 && syntax.Is(args[0], "COUNT"):
			q.Count, err = call.ScanCountRange.Parse(args[1])
		case len(args) > 1 && syntax.Is(args[0], "TYPE"):
			otherType = !syntax.Is(args[1], "STRING")
		default:
			return syntaxError(args[0], "MATCH pattern, COUNT n or TYPE type")
		}
	}
	if otherType {
		q.Match = matchNone
	}
	return call.AsInvalid(err)
}

func parseInt(name string, word []byte, least, most int64) (int64, *call.Error) {
	n, err := syntax.IntRange{Name: name, Least: least, Most: most}.Parse(word)
	return n, call.AsInvalid(err)
}

func syntaxError(word []byte, expected string) *call.Error {
	return call.Invalidf("syntax error at %s: expected %s", syntax.Show(word), expected)
}

func parseFlush(_ *conn, _ *call.Call, args [][]byte) *call.Error {
	if last := args[len(args)-1]; len(args) > 2 || len(args) == 2 && !syntax.Is(last, "ASYNC") && !syntax.Is(last, "SYNC") {
		return syntaxError(last, "ASYNC, SYNC or nothing")
	}
	return nil
}

func parseTop(_ *conn, request *call.Call, args [][]byte) *call.Error {
	q := request.Query.(*call.Top)
	var err error
	for args = args[1:]; len(args) > 0 && err == nil; args = args[1:] {
		switch both := q.Allowed && q.Denied; {
		case both && syntax.Is(args[0], "DENIED"):
			q.Allowed = false
		case both && syntax.Is(args[0], "ALLOWED"):
			q.Denied = false
		case len(args) > 1 && syntax.Is(args[0], "COUNT"):
			args = args[1:]
			q.Count, err = call.TopCountRange.Parse(args[0])
		default:
			return syntaxError(args[0], "[DENIED|ALLOWED] [COUNT n]")
		}
	}
	return call.AsInvalid(err)
}

func parseReport(_ *conn, request *call.Call, args [][]byte) *call.Error {
	load, err := syntax.Percent("load", args[2])
	request.Query = &call.Report{Pattern: args[1], Load: load}
	return call.AsInvalid(err)
}

// parseRuleSet writes the rule as a line, which the engine reads as it would one of a file.
func parseRuleSet(_ *conn, request *call.Call, args [][]byte) *call.Error {
	var line []byte
	for _, word := range args[2:] {
		if len(line) > call.MaxRuleLine+1 {
			break // The call's own check refuses it.
		}
		line = append(append(line, syntax.Quote(word[:min(len(word), call.MaxRuleLine+1)])...), ' ')
	}
	request.Query.(*call.SetRule).Line = line[:len(line)-1]
	return nil
}

func parseRuleDel(_ *conn, request *call.Call, args [][]byte) *call.Error {
	q := request.Query.(*call.DeleteRule)
	q.Pattern = args[2]
	switch last := args[len(args)-1]; {
	case len(args) == 3:
		q.Layer = rules.Standing
	case len(args) == 4 && syntax.Is(last, "TEMPORARY"):
		q.Layer = rules.Temporary
	case len(args) == 4 && syntax.Is(last, "SHADOW"):
		q.Layer = rules.Shadow
	default:
		return syntaxError(last, "TEMPORARY, SHADOW or nothing")
	}
	return nil
}

func parseRuleGet(c *conn, request *call.Call, args [][]byte) *call.Error {
	if len(args) != 3 && (len(args) != 5 || !syntax.Is(args[3], "RULE")) {
		return syntaxError(args[3], "RULE name or nothing")
	}
	clause := c.batch.AddClause(request, args[2])
	if len(args) == 5 {
		clause.Rule = args[4]
	}
	return nil
}

func parseRuleLoad(_ *conn, request *call.Call, args [][]byte) *call.Error {
	request.Query.(*call.LoadRules).Text = args[2]
	return nil
}
