package engine_test

import (
	"fmt"
	"time"

	"throttled/engine"
	"throttled/engine/call"
)

func Example() {
	e := engine.New(engine.Options{})
	defer e.Close()

	var batch call.Batch
	batch.AddQuery(&call.SetRule{Line: []byte("user:* fixed-window 2 1m")})
	for range 3 {
		batch.AddClause(batch.Add(call.OpTake), []byte("user:42"))
	}
	e.Run(&batch, time.Now().UnixNano())

	for _, c := range batch.Calls[1:] {
		fmt.Println(c.Limited, c.Remaining, time.Duration(c.Wait))
	}
	// Output:
	// false 1 0s
	// false 0 0s
	// true 0 1m0s
}
