package limit_test

import (
	"bytes"
	"fmt"
	"time"

	"throttled/engine/limit"
)

func Example() {
	var l limit.Limit
	if err := l.Parse(bytes.Fields([]byte("token-bucket 10 1s BURST 2"))); err != nil {
		panic(err)
	}
	var stored limit.Stored
	var state limit.State
	now := time.Now().UnixNano()
	for range 3 {
		_, _ = state.Load(&l, stored, now, nil)
		if wait := state.Wait(1, 0); wait > 0 {
			fmt.Println("denied for", time.Duration(wait))
			continue
		}
		_, _ = state.Charge(1)
		stored = limit.Stored{Data: state.AppendTo(nil), Expires: state.Expires()}
		fmt.Println("granted, and", state.Remaining(), "left")
	}
	// Output:
	// granted, and 1 left
	// granted, and 0 left
	// denied for 100ms
}
