package wide

import (
	"math"
	"math/big"
	"testing"
)

// (a*b + c*d - e*d) / divisor agrees with big integers, stops at 0 and saturates.
func FuzzArithmetic(f *testing.F) {
	edges := []int64{0, 1, 7, 1e15, 1 << 32, math.MaxInt64 - 1, math.MaxInt64}
	for i, a := range edges {
		for j, b := range edges {
			f.Add(a, b, edges[(i+j)%len(edges)], edges[(i+2)%len(edges)], edges[j/2], edges[(i*j+1)%len(edges)])
		}
	}
	f.Fuzz(func(t *testing.T, a, b, c, d, e, divisor int64) {
		if min(a, b, c, d, e, divisor-1) < 0 || divisor < 1 {
			return
		}
		got := Mul(a, b).Add(Mul(c, d)).Sub(Mul(e, d))
		want := new(big.Int).Mul(big.NewInt(a), big.NewInt(b))
		if want.Add(want, new(big.Int).Mul(big.NewInt(c-e), big.NewInt(d))).Sign() < 0 {
			want.SetInt64(0)
		}
		quotient := func(extra int64) int64 {
			q := new(big.Int).Add(want, big.NewInt(extra))
			if !q.Div(q, big.NewInt(divisor)).IsInt64() {
				return math.MaxInt64
			}
			return q.Int64()
		}
		if got.Floor(divisor) != quotient(0) || got.Ceil(divisor) != quotient(divisor-1) {
			t.Fatalf("%v / %d is from %d to %d", want, divisor, got.Floor(divisor), got.Ceil(divisor))
		}
	})
}
