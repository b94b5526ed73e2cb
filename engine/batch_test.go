package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"throttled/engine"
	"throttled/engine/call"
)

// expectSameBatch runs lines as one batch on n, and one at a time on singly.
func (n *node) expectSameBatch(singly *node, lines []string) {
	b := batchOf(lines...)
	n.run(b)
	for i, line := range lines {
		if i > 0 && (b.Calls[i-1].Holds() || b.Calls[i-1].Err != nil && b.Calls[i-1].Err.Code == call.TryAgain) {
			if err := b.Calls[i].Err; err == nil || err.Code != call.TryAgain {
				n.t.Fatalf("%s ran behind a call that waits", line)
			}
			continue
		}
		singly.expect(render(&b.Calls[i]), "%s", line)
	}
}

func (w *workload) batch(most int64) []string {
	lines := make([]string, w.magnitude(1, most))
	for i := range lines {
		lines[i] = w.next()
		if lines[i] == "KEYS *" {
			return lines[:i+1] // a listing ends its batch
		}
	}
	return lines
}

func TestBatchRunsInOrder(t *testing.T) {
	t.Parallel()
	eachSeed(t, 10, func(t *testing.T, d dice) {
		together, singly, w := newNode(t), newNode(t), newWorkload(d)
		for range 20 {
			together.now += w.pause()
			singly.now = together.now
			together.expectSameBatch(singly, w.batch(200))
		}
	})
}

// A batch prefetches only among many rules and records, and a lone call never does.
func TestPrefetchingChangesNoAnswer(t *testing.T) {
	t.Parallel()
	eachSeed(t, 5, func(t *testing.T, d dice) {
		together, singly, w := newNode(t), newNodeWith(t, engine.Options{NoShortCuts: true}), newWorkload(d)
		var ballast []string
		for i := range 1100 {
			ballast = append(ballast, fmt.Sprintf("SET %d%s UNLIMITED", i, pick(d, "", "*")))
		}
		for i := range 20 {
			ballast = append(ballast, fmt.Sprintf("SET ip:10.%d.0.0/%d fixed-window %d 1h", i/2, 16+i%2*8, 100+i))
		}
		ballast = append(ballast, "SET ip:* fixed-window 1 1h", "SET ip:10.3.0.7 UNLIMITED", "SET ip:10.4.0.1* UNLIMITED")
		for i := range 300 {
			for _, key := range append(w.keys, "big") {
				ballast = append(ballast, fmt.Sprintf("TAKE %s concurrency 999 1d PERCALL LEASE %0250d", key, i))
			}
		}
		together.expectSameBatch(singly, ballast)
		for range 150 {
			together.now += w.pause()
			singly.now = together.now
			lines := w.batch(30)
			for i, line := range lines {
				if strings.HasPrefix(line, "LOAD") || strings.HasPrefix(line, "FILE") || line == "FLUSH" || line == "LIST" {
					lines[i] = "TAKE a1 LEASE x" // these would drop the ballast, or list it
				}
			}
			together.expectSameBatch(singly, lines)
			for i := range lines {
				lines[i] = fmt.Sprintf("TAKE ip:10.%d.%d.%d", d.IntN(12), d.IntN(2), d.IntN(20))
			}
			together.expectSameBatch(singly, lines)
		}
	})
}

func TestShortCutsChangeNoAnswerAndNoRecord(t *testing.T) {
	t.Parallel()
	eachSeed(t, 20, func(t *testing.T, d dice) {
		quick, slow, w := newNode(t), newNodeWith(t, engine.Options{NoShortCuts: true}), newWorkload(d)
		for range 600 {
			quick.now += w.pause()
			slow.now = quick.now
			line := w.next()
			if line != "DBSIZE" {
				slow.expect(quick.reply("%s", line), "%s", line)
			}
		}
		quick.expectSameAs(slow, "the engine with short cuts")
	})
}
