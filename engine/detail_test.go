package engine_test

import (
	"slices"
	"testing"

	"throttled/engine/call"
	"throttled/engine/limit"
)

func TestDetailDescribesEveryLimitOfACall(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.expect("OK", "SET plan fixed-window 5 1m AND sliding-log 2 1h")
	n.expect("OK", "SET bad BLOCK")
	n.decide("TAKE k RULE plan COST 2")

	var sent, received call.Batch
	_ = addCall(&sent, "TAKE k RULE plan AND other token-bucket 3 1s COST 4 AND bad")
	sent.Calls[0].Detail = new(call.Detail)
	if err := received.ReadCalls(sent.AppendCalls(nil)); err != nil {
		t.Fatal(err)
	}
	n.run(&received)
	if err := sent.ReadResults(received.AppendResults(nil)); err != nil {
		t.Fatal(err)
	}
	want := []call.LimitState{
		{Rule: "plan", HasRule: true, Limit: "fixed-window 5 1m", Capacity: 5, Used: 2, Remaining: 3, Reset: minute},
		{Rule: "plan", HasRule: true, Limit: "sliding-log 2 1h", Capacity: 2, Used: 2, Wait: hour, Reset: hour, Reason: call.OverLimit},
		{Clause: 1, Limit: "token-bucket 3 1s BURST 3", Capacity: 3, Remaining: 3, Wait: limit.Never, Reason: call.CostTooLarge},
		{Clause: 2, Rule: "bad", HasRule: true, Limit: "BLOCK", Wait: limit.Never, Reason: call.Blocked},
	}
	if got := sent.Calls[0].Detail.Limits; !slices.Equal(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}
