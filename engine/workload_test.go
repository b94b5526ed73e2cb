package engine_test

import (
	"fmt"
	"strconv"
	"strings"
)

// workload makes random calls of every kind, for tests that compare one engine with another.
type workload struct {
	*traffic
	// retries are calls with ID, to be sent again.
	retries []string
}

func newWorkload(d dice) *workload {
	g := &traffic{dice: d, keys: []string{"a", "a1", "a2", "b", "b1", "c"}}
	for _, algorithm := range algorithms {
		g.limits = append(g.limits, d.spec(algorithm, false))
	}
	g.limits[d.IntN(2)].warmup = 2 * second
	return &workload{traffic: g}
}

func (w *workload) pause() int64 {
	if w.oneIn(60) {
		return w.Int64N(2 * minute)
	}
	return pick(w.dice, 0, 0, ms, 100*ms, w.Int64N(second))
}

func (w *workload) pattern() string { return pick(w.dice, "a", "a*", "a1", "b*", "*", "plan") }

func (w *workload) rule() string {
	if w.oneIn(6) {
		return w.pattern() + pick(w.dice, " BLOCK FOR 2s", " UNLIMITED", " UNLIMITED FOR 5s")
	}
	text := w.pattern() + " " + pick(w.dice, w.limits...).String()
	if w.oneIn(3) {
		text += " AND fixed-window 20 minute TZ Asia/Kathmandu PERCALL"
	}
	return text + pick(w.dice, "", " ADAPT 40 60") + pick(w.dice, "", "", " SHADOW", " FOR 3s")
}

func (w *workload) next() string {
	key := pick(w.dice, w.keys...)
	switch roll := w.IntN(100); {
	case roll < 1:
		return pick(w.dice, "FLUSH", "DISOWN", pick(w.dice, "LOAD ", "LOAD ", "FILE ")+strconv.Quote(w.rule()+"\n"+w.rule()))
	case roll < 5:
		return pick(w.dice, "SET "+w.rule(), "SET "+w.rule(), "UNSET "+w.pattern()+pick(w.dice, "", " SHADOW", " TEMPORARY"))
	case roll < 9:
		return fmt.Sprint("REPORT ", w.pattern(), " ", w.IntN(101))
	case roll < 17:
		return pick(w.dice, "EXISTS "+key, "PTTL "+key, "GET "+key, "LIST", "KEYS *", "DBSIZE")
	case roll < 22:
		return pick(w.dice, "RENEW ", "RENEW ", "RELEASE ") + key + pick(w.dice, " x", " y")
	case roll < 32:
		return pick(w.dice, "TAKE ", "TAKE ", "PEEK ") + key + pick(w.dice, "", " RULE plan") + " LEASE x"
	case roll < 37: // enough grants and leases on one key for a tree
		return fmt.Sprint("TAKE big sliding-log 999 1m AND big concurrency 999 1m LEASE ", w.IntN(50))
	case roll < 45 && len(w.retries) > 0:
		return pick(w.dice, w.retries[max(0, len(w.retries)-8):]...)
	}
	line := w.traffic.next().String()
	if (strings.HasPrefix(line, "TAKE") || strings.HasPrefix(line, "ADJUST")) && w.oneIn(3) {
		line += fmt.Sprint(" ID ", w.IntN(20))
		w.retries = append(w.retries, line)
	}
	return line
}
