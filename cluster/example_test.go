package cluster_test

import (
	"fmt"
	"log/slog"
	"os"

	"throttled/cluster"
	"throttled/engine"
	"throttled/engine/call"
)

// A node without peers is a cluster of one. Each grant is on disk before Run returns.
func ExampleStart() {
	directory, err := os.MkdirTemp("", "throttled")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(directory)
	e := engine.New(engine.Options{})
	defer e.Close()
	node, err := cluster.Start(cluster.Options{
		Engine: e, DataDir: directory, RuleFile: new(cluster.RuleFile), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		panic(err)
	}
	defer node.Close()

	var batch call.Batch
	clause := batch.AddClause(batch.Add(call.OpTake), []byte("user:1"))
	clause.Limit, clause.Cost = batch.NewLimit(), 1
	if err := clause.Limit.SetThrottle(9, 1, 60); err != nil {
		panic(err)
	}
	node.Run(&batch)
	fmt.Println(node.Status().Role, batch.Calls[0].Remaining)
	// Output: leader 9
}
