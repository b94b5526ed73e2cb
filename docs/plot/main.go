// Command plot owns the figures of docs/algorithms.md. It puts the same traffic
// to each algorithm of the real engine, draws what each admits, and prints how
// much memory a key takes. Run it from the top of the repository:
//
//	go run ./docs/plot
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"time"

	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/limit"
)

func main() {
	picture, err := draw()
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("docs/algorithms.svg", picture, 0o644); err != nil {
		log.Fatal(err)
	}
	fmt.Print(memoryTable())
}

// origin is on the edge of every window and slice.
var origin = time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)

// key is one key, under one limit, in an engine of its own.
type key struct {
	*engine.Engine
	batch call.Batch
	calls int
}

func newKey(limit string, reserve time.Duration) *key {
	k := &key{Engine: engine.New(engine.Options{})}
	made := k.batch.Add(call.OpTake)
	made.Mode, made.Within = call.Reserve, int64(reserve)
	clause := k.batch.AddClause(made, []byte("user:000000000042"))
	clause.Cost, clause.Limit = 1, k.batch.NewLimit()
	if err := clause.Limit.Parse(bytes.Fields([]byte(limit))); err != nil {
		panic(err)
	}
	return k
}

// take makes a call, under a new lease name, and returns when it may go.
func (k *key) take(at time.Duration) (goes time.Duration, granted bool) {
	made := &k.batch.Calls[0]
	k.calls++
	made.Clauses[0].Lease = fmt.Appendf(nil, "%08d", k.calls)
	k.Run(&k.batch, origin.Add(at).UnixNano())
	if made.Err != nil {
		panic(made.Err)
	}
	return at + time.Duration(made.Wait), !made.Limited
}

func memoryTable() string {
	table := "| algorithm | bytes after one call | after 1,000 |\n|---|--:|--:|\n"
	for a := limit.Algorithm(1); int(a) < limit.Algorithms; a++ {
		k := newKey(a.String()+" 1000 1m", 0)
		k.take(0)
		first := k.Memory()
		for i := range time.Duration(999) {
			k.take((i + 1) * time.Minute / 1000)
		}
		table += fmt.Sprintf("| `%s` | %d | %d |\n", a, first, k.Memory())
		k.Close()
	}
	return table
}
