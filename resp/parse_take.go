package resp

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"throttled/engine"
	"throttled/engine/syntax"
)

var errKeySize = engine.Invalidf("a key is at most 16 KiB")

func (w *work) addClause(call *engine.Call, key []byte) (*engine.Clause, *engine.Error) {
	if len(key) > engine.MaxKey {
		return nil, errKeySize
	}
	clause := w.batch.AddClause(call, key)
	clause.Cost = 1
	return clause, nil
}

var throttleArguments = [...]string{"max_burst", "count", "period", "quantity"}

func parseThrottle(c *conn, call *engine.Call, args [][]byte) *engine.Error {
	if len(args) > 2+len(throttleArguments) {
		return commandNamed(args[0]).arityError()
	}
	numbers := [...]int64{3: 1}
	for i, word := range args[2:] {
		var ok bool
		if numbers[i], ok = syntax.Int(word); !ok {
			return engine.Invalidf("%s must be a whole number, not %s", throttleArguments[i], syntax.Show(word))
		}
	}
	if numbers[3] < 0 {
		return engine.Invalidf("quantity must be 0 or more, not %d", numbers[3])
	}
	clause, err := c.addClause(call, args[1])
	if err == nil {
		clause.Cost = numbers[3]
		clause.Limit, err = c.throttleLimit(numbers[0], numbers[1], numbers[2])
	}
	return err
}

// keyword is a set of the words that CL.TAKE, CL.PEEK and CL.ADJUST know beyond a limit's.
type keyword uint16

const (
	kwAnd keyword = 1 << iota
	kwRule
	kwCost
	kwLease
	kwWait
	kwReserve
	kwID
	kwBy
	kwAge

	clauseKeywords = kwRule | kwCost | kwLease
	peekKeywords   = clauseKeywords | kwAnd | kwWait | kwReserve
)

// keywordNames is in the order of the bits.
var keywordNames = [...]string{"AND", "RULE", "COST", "LEASE", "WAIT", "RESERVE", "ID", "BY", "AGE"}

var keywordsOf = [...]keyword{
	engine.OpTake:   peekKeywords | kwID,
	engine.OpPeek:   peekKeywords,
	engine.OpAdjust: kwRule | kwBy | kwAge | kwID,
}

func keywordNamed(word []byte) (keyword, string) {
	if len(word) <= len("RESERVE") {
		for i, name := range keywordNames {
			if syntax.Is(word, name) {
				return 1 << i, name
			}
		}
	}
	return 0, ""
}

// takeParser reads the clauses of CL.TAKE, CL.PEEK and CL.ADJUST. After a
// limit's first three words, its options and the keywords may come in any order.
type takeParser struct {
	*conn
	call *engine.Call
	// rest is what is still to be read.
	rest [][]byte
	seen keyword
}

func parseTake(c *conn, call *engine.Call, args [][]byte) *engine.Error {
	p := takeParser{conn: c, call: call, rest: args[1:]}
	if call.Op == engine.OpAdjust {
		call.N = engine.Ageless
	}
	for more := true; more; {
		if len(p.rest) == 0 {
			return engine.Invalidf("AND needs a key after it")
		}
		if len(call.Clauses) == engine.MaxClauses {
			return engine.Invalidf("a call has at most %d clauses", engine.MaxClauses)
		}
		if err := p.clause(); err != nil {
			return err
		}
		more = p.seen&kwAnd != 0
		p.seen &^= clauseKeywords | kwAnd
	}
	if call.Op == engine.OpAdjust && p.seen&kwBy == 0 {
		return engine.Invalidf("CL.ADJUST needs BY n: the units to charge, or to give back if negative")
	}
	if call.Token != nil {
		call.Digest = c.digest(args[1:])
	}
	return nil
}

// clause reads up to the end, or through the next AND.
func (p *takeParser) clause() *engine.Error {
	clause, err := p.addClause(p.call, p.rest[0])
	if err != nil {
		return err
	}
	limit := p.limits.draft[:0]
	for p.rest = p.rest[1:]; len(p.rest) > 0 && p.seen&kwAnd == 0 && err == nil; {
		kw, name := keywordNamed(p.rest[0])
		if kw != 0 {
			err = p.keyword(clause, kw, name)
			continue
		}
		length := engine.LimitWords
		if len(limit) > 0 {
			length = max(1, engine.OptionWords(p.rest[0])) // Parse names a word that is no option
		}
		length = min(length, len(p.rest))
		if len(limit)+length > cap(limit) {
			break // more options than there are: Parse will find one that is wrong
		}
		limit, p.rest = append(limit, p.rest[:length]...), p.rest[length:]
	}
	switch {
	case len(limit) == 0:
		return err
	case clause.Rule != nil:
		return engine.Invalidf("unexpected %s: give either a limit or RULE name, not both", syntax.Show(limit[0]))
	}
	var limitErr *engine.Error
	if clause.Limit, limitErr = p.limit(limit); limitErr != nil {
		return limitErr
	}
	return err
}

func (p *takeParser) keyword(clause *engine.Clause, kw keyword, name string) (err *engine.Error) {
	switch {
	case kw&keywordsOf[p.call.Op] == 0:
		return engine.Invalidf("%s does not belong in this command, which takes %s", name, keywordsOf[p.call.Op])
	case p.seen&kw != 0:
		return engine.Invalidf("%s is given twice", name)
	case kw == kwAnd:
		p.seen, p.rest = p.seen|kw, p.rest[1:]
		return nil
	case len(p.rest) < 2:
		return engine.Invalidf("%s needs a value", name)
	}
	value := p.rest[1]
	p.seen, p.rest = p.seen|kw, p.rest[2:]
	switch kw {
	case kwRule:
		clause.Rule, err = parseName("a RULE name", value, engine.MaxKey)
	case kwLease:
		clause.Lease, err = parseName("a LEASE name", value, engine.MaxName)
	case kwID:
		p.call.Token, err = parseName("an ID token", value, engine.MaxName)
	case kwCost:
		clause.Cost, err = engine.ParseInt(name, value, 0, math.MaxInt64)
	case kwBy:
		clause.Cost, err = engine.ParseInt(name, value, -engine.MaxCount, engine.MaxCount)
	case kwAge:
		p.call.N, err = engine.ParseDuration(name, value, 0, int64(syntax.Longest))
	default:
		err = p.patience(kw, name, value)
	}
	return err
}

func (p *takeParser) patience(kw keyword, name string, value []byte) (err *engine.Error) {
	switch {
	case p.call.Patience != engine.Impatient:
		return engine.Invalidf("give either WAIT or RESERVE, not both")
	case kw == kwWait && p.tx.open:
		return engine.Invalidf("WAIT is not allowed inside MULTI: use RESERVE")
	case kw == kwWait:
		p.call.Patience = engine.Wait
	default:
		p.call.Patience = engine.Reserve
	}
	p.call.Within, err = engine.ParseDuration(name, value, 0, engine.MaxPatience)
	return err
}

func (set keyword) String() string {
	var names []string
	for i, name := range keywordNames {
		if set&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func parseName(what string, word []byte, longest int) ([]byte, *engine.Error) {
	if len(word) == 0 || len(word) > longest {
		return nil, engine.Invalidf("%s is from 1 to %d bytes, not %d", what, longest, len(word))
	}
	return word, nil
}

// digest stands for the arguments of a call with ID. It is stored with the
// token, so it must be the same in every release.
func (w *work) digest(args [][]byte) [16]byte {
	w.scratch = w.scratch[:0]
	for _, arg := range args {
		w.scratch = append(binary.AppendUvarint(w.scratch, uint64(len(arg))), arg...)
	}
	return xxh3.Hash128(w.scratch).Bytes()
}
