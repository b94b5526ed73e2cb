package call_test

import (
	"fmt"

	"throttled/engine/call"
)

func ExampleCall_Check() {
	var batch call.Batch
	take := batch.Add(call.OpTake)
	clause := batch.AddClause(take, []byte("user:42"))
	clause.Rule, clause.Cost = []byte("plan:free"), -1
	fmt.Println(take.Check())
	// Output:
	// ERR COST must be a whole number from 0 to 9223372036854775807, not '-1'
}
