package wire

import (
	"fmt"
	"math"
	"testing"

	"throttled/engine/call"
	"throttled/engine/limit"
)

func FuzzDecisionNumbers(f *testing.F) {
	for n := int64(1); n < math.MaxInt64/10; n *= 10 {
		f.Add(n-1, 2*n-1)
		f.Add(n, 2*n)
	}
	f.Add(int64(-1), int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, capacity, remaining int64) {
		var request call.Call
		request.Limited, request.Limit, request.Remaining = capacity%2 == 0, max(-1, capacity), max(-1, remaining)
		request.Wait, request.Reset, request.Which = limit.Never, limit.Never-1, math.MaxInt32
		want := fmt.Sprintf("before*6\r\n:%d\r\n:%d\r\n:%d\r\n:-1\r\n:9223372036855\r\n:2147483647\r\n", 1-capacity&1, request.Limit, request.Remaining)
		if got := string(ReplyDecision([]byte("before"), &request, false)); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
