package engine_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"throttled/engine"
	"throttled/engine/syntax"
)

// The tests speak to the engine in lines that look like the server's commands
// without their "CL.", and read its results as a client would see them.

const (
	ms     = int64(time.Millisecond)
	second = int64(time.Second)
	minute = int64(time.Minute)
	hour   = int64(time.Hour)
	day    = 24 * hour
	year   = 365 * day
)

// start is when every test begins: a Friday, and the edge of every usual window.
var start = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// node is an engine and its clock.
type node struct {
	t testing.TB
	*engine.Engine
	// journal, if there is one, records the calls, and receipt is that of the latest batch.
	journal *engine.Journal
	receipt engine.Receipt
	now     int64
	running bool
}

func newNode(t testing.TB) *node { return newNodeWith(t, engine.Options{}) }

func newNodeWith(t testing.TB, options engine.Options) *node {
	n := &node{t: t, Engine: engine.New(options), now: start}
	t.Cleanup(func() {
		if !n.running { // a call that panicked still holds its shard, and Close would hang
			n.Close()
		}
	})
	return n
}

func (n *node) run(b *engine.Batch) {
	ran := true
	if n.running = true; n.journal == nil {
		n.Run(b, n.now)
	} else {
		n.receipt, ran = n.journal.Run(b, n.now)
	}
	if n.running = false; !ran {
		n.t.Fatal("the journal refused a batch")
	}
}

// sweep is a whole round, and the chores that it asks for.
func (n *node) sweep() {
	var chores engine.Batch
	for step := range engine.Shards {
		n.Sweep(step, n.now, &chores)
	}
	n.run(&chores)
}

func (n *node) call(format string, args ...any) *engine.Call {
	var b engine.Batch
	if err := addCall(&b, sprintf(format, args...)); err != nil {
		return &engine.Call{Result: engine.Result{Err: err}}
	}
	n.run(&b)
	return &b.Calls[0]
}

// decide makes a call that must not fail.
func (n *node) decide(format string, args ...any) engine.Decision {
	n.t.Helper()
	c := n.call(format, args...)
	if c.Err != nil {
		n.t.Fatalf("%s: %v", sprintf(format, args...), c.Err)
	}
	return c.Decision
}

// granted makes a call several times, and counts the grants.
func (n *node) granted(times int, format string, args ...any) (grants int) {
	n.t.Helper()
	for range times {
		if !n.decide(format, args...).Limited {
			grants++
		}
	}
	return grants
}

func (n *node) reply(format string, args ...any) string { return render(n.call(format, args...)) }

func (n *node) expect(want, format string, args ...any) {
	n.t.Helper()
	if got := n.reply(format, args...); !matches(got, want) {
		n.t.Fatalf("at %v: %.200s\n got %s\nwant %s", time.Duration(n.now-start), sprintf(format, args...), got, want)
	}
}

func sprintf(format string, args ...any) string {
	if len(args) == 0 {
		return format
	}
	return fmt.Sprintf(format, args...)
}

var toGlob = strings.NewReplacer("...", "*", "*", `\*`, "?", `\?`, "[", `\[`, `\`, `\\`)

// matches compares a reply with a text in which "..." stands for anything.
func matches(got, want string) bool { return syntax.Match([]byte(toGlob.Replace(want)), []byte(got)) }

// duration writes nanoseconds as an argument.
func duration(ns int64) string { return syntax.FormatDuration(ns) }

func render(c *engine.Call) string {
	if c.Err != nil {
		return c.Err.Error()
	}
	switch c.Op {
	case engine.OpTake, engine.OpPeek, engine.OpAdjust:
		return renderDecision(c)
	case engine.OpTTL:
		return strconv.FormatInt(engine.RoundUp(c.Number, time.Millisecond), 10)
	case engine.OpRuleSet, engine.OpRuleLoad, engine.OpRuleFile, engine.OpRuleDisown, engine.OpReport, engine.OpFlush:
		return "OK"
	case engine.OpInspect, engine.OpTop:
		var fields []string
		for pair := range slices.Chunk(c.Items, 2) {
			fields = append(fields, pair[0]+"="+pair[1])
		}
		return renderList(fields)
	case engine.OpKeys:
		return renderList(slices.Sorted(slices.Values(c.Items)))
	case engine.OpRuleGet, engine.OpRuleList:
		return renderList(c.Items)
	default:
		return strconv.FormatInt(c.Number, 10)
	}
}

func renderList(items []string) string {
	if len(items) == 0 {
		return "none"
	}
	return strings.Join(items, " | ")
}

func renderDecision(c *engine.Call) string {
	if c.Retry {
		return fmt.Sprint("retry in ", time.Duration(c.Wait))
	}
	limited, retryAfter := 0, int64(-1)
	if c.Limited {
		limited, retryAfter = 1, engine.RoundUp(c.Wait, time.Second)
	}
	if l := c.Clauses[0].Limit; l != nil && strings.HasPrefix(l.String(), "throttle") {
		return fmt.Sprint(limited, c.Limit, c.Remaining, retryAfter, engine.RoundUp(c.Reset, time.Second))
	}
	return fmt.Sprint(limited, c.Limit, c.Remaining, engine.RoundUp(c.Wait, time.Millisecond), engine.RoundUp(c.Reset, time.Millisecond), c.Which)
}

var opNames = map[string]engine.Op{
	"THROTTLE": engine.OpTake, "TAKE": engine.OpTake, "PEEK": engine.OpPeek, "ADJUST": engine.OpAdjust,
	"RELEASE": engine.OpRelease, "RENEW": engine.OpRenew, "INSPECT": engine.OpInspect, "TOP": engine.OpTop,
	"DEL": engine.OpDelete, "EXISTS": engine.OpExists, "PTTL": engine.OpTTL, "DBSIZE": engine.OpSize,
	"KEYS": engine.OpKeys, "SCAN": engine.OpScan, "FLUSH": engine.OpFlush, "REPORT": engine.OpReport,
	"SET": engine.OpRuleSet, "UNSET": engine.OpRuleDel, "GET": engine.OpRuleGet, "LIST": engine.OpRuleList,
	"LOAD": engine.OpRuleLoad, "FILE": engine.OpRuleFile, "DISOWN": engine.OpRuleDisown,
}

// addCall appends the call that line spells. It returns what the engine's own
// parsers refuse, and panics on a line that no test should have written.
func addCall(b *engine.Batch, line string) (err *engine.Error) {
	name, rest, _ := strings.Cut(line, " ")
	op, known := opNames[name]
	if !known {
		panic("unknown command in " + line)
	}
	c := b.Add(op)
	if op == engine.OpRuleSet {
		c.Text = []byte(rest)
		return nil
	}
	args := must(syntax.Split(nil, []byte(rest), false))
	switch name {
	case "THROTTLE":
		clause := b.AddClause(c, args[0])
		if clause.Limit, clause.Cost = b.NewLimit(), 1; len(args) > 4 {
			clause.Cost = number(args[4])
		}
		return clause.Limit.SetThrottle(number(args[1]), number(args[2]), number(args[3]))
	case "TAKE", "PEEK", "ADJUST":
		digest := sha256.Sum256([]byte(line))
		c.Digest, c.N = [16]byte(digest[:]), engine.Ageless
		return addClauses(b, c, args)
	case "RELEASE", "RENEW":
		b.AddClause(c, args[0]).Lease = args[1]
	case "GET":
		return addClauses(b, c, args)
	case "KEYS", "LOAD", "FILE":
		c.Text = args[0]
	case "SCAN":
		c.N, c.Text, c.Within = number(args[0]), args[1], number(args[2])
	case "TOP":
		c.Text, c.N = args[0], number(args[1])
	case "UNSET":
		if c.Text = args[0]; len(args) > 1 {
			c.N = int64(map[string]engine.Layer{"TEMPORARY": engine.Temporary, "SHADOW": engine.Shadow}[string(args[1])])
		}
	case "REPORT":
		c.Text = args[0]
		c.N, err = engine.ParseLoad("load", args[1])
	default:
		for _, key := range args {
			b.AddClause(c, key)
		}
	}
	return err
}

// addClauses reads the arguments of TAKE, PEEK and ADJUST. WAITED is the test's
// own: it marks a later try of a call with WAIT.
func addClauses(b *engine.Batch, c *engine.Call, args [][]byte) *engine.Error {
	var clause *engine.Clause
	for args = append([][]byte{[]byte("AND")}, args...); len(args) > 0; {
		length := 2
		switch string(args[0]) {
		case "AND":
			clause = b.AddClause(c, args[1])
			clause.Cost = 1
		case "COST", "BY":
			clause.Cost = number(args[1])
		case "RULE":
			clause.Rule = args[1]
		case "LEASE":
			clause.Lease = args[1]
		case "ID":
			c.Token = args[1]
		case "AGE":
			c.N = must(syntax.Duration(args[1]))
		case "WAIT":
			c.Patience, c.Within = engine.Wait, must(syntax.Duration(args[1]))
		case "RESERVE":
			c.Patience, c.Within = engine.Reserve, must(syntax.Duration(args[1]))
		case "WAITED":
			c.Waited = must(syntax.Duration(args[1]))
		default:
			if length = slices.IndexFunc(args, endsLimit); length < 0 {
				length = len(args)
			}
			clause.Limit = b.NewLimit()
			if err := clause.Limit.Parse(args[:length]); err != nil {
				return err
			}
		}
		args = args[length:]
	}
	return nil
}

func endsLimit(word []byte) bool {
	return slices.Contains([]string{"AND", "COST", "BY", "LEASE", "ID", "AGE", "WAIT", "RESERVE"}, string(word))
}

func number(word []byte) int64 { return must(strconv.ParseInt(string(word), 10, 64)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// batchOf returns a batch of calls that are known to parse.
func batchOf(lines ...string) *engine.Batch {
	b := new(engine.Batch)
	for _, line := range lines {
		if err := addCall(b, line); err != nil {
			panic(err)
		}
	}
	return b
}
