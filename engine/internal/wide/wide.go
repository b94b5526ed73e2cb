// Package wide holds the 128-bit arithmetic that keeps limits exact: a count
// of 10^15 times a period of ten years in nanoseconds needs 109 bits.
package wide

import (
	"math"
	"math/bits"
)

// Uint is an unsigned 128-bit integer. Its zero value is 0.
type Uint struct{ hi, lo uint64 }

// From widens n, which must not be negative.
func From(n int64) Uint { return Uint{lo: uint64(n)} }

// Mul returns a*b. Neither may be negative.
func Mul(a, b int64) Uint {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Uint{hi, lo}
}

// Add returns u+v.
func (u Uint) Add(v Uint) Uint {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	hi, _ := bits.Add64(u.hi, v.hi, carry)
	return Uint{hi, lo}
}

// Sub returns u-v, or 0 if v is the larger.
func (u Uint) Sub(v Uint) Uint {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	hi, borrow := bits.Sub64(u.hi, v.hi, borrow)
	if borrow != 0 {
		return Uint{}
	}
	return Uint{hi, lo}
}

// Div returns u/d rounded down, and the remainder. d must be positive.
// A quotient that does not fit saturates at math.MaxInt64.
func (u Uint) Div(d int64) (quotient, remainder int64) {
	if u.hi >= uint64(d) {
		return math.MaxInt64, 0
	}
	q, r := bits.Div64(u.hi, u.lo, uint64(d))
	if q >= math.MaxInt64 {
		return math.MaxInt64, 0
	}
	return int64(q), int64(r)
}

// Floor returns u/d rounded down.
func (u Uint) Floor(d int64) int64 {
	q, _ := u.Div(d)
	return q
}

// Ceil returns u/d rounded up.
func (u Uint) Ceil(d int64) int64 {
	if u.hi|u.lo == 0 {
		return 0 // the wait of every granted call: spare it the division
	}
	q, r := u.Div(d)
	if r != 0 {
		q++
	}
	return q
}
