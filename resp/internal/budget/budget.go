// Package budget bounds the memory that the buffers of all connections hold together. It only
// keeps the accounts: it allocates nothing, and does not know what the buffers are for.
package budget

import (
	"runtime"
	"sync/atomic"
)

// FreeShare is what an ordinary buffer may hold without drawing on a budget. Ordinary
// clients stay within it, so a greedy client that uses up the budget cannot starve them.
const FreeShare = 64 << 10

const (
	// largeRelease is the least memory that counts as garbage when it is given back.
	largeRelease = 8 << 20
	// maxGarbage is how much of that garbage sets off a collection.
	maxGarbage = 128 << 20
)

// Budget is an amount of memory that many buffers share. It is safe for concurrent use.
type Budget struct {
	free atomic.Int64
	// share is what each buffer may hold without drawing on the budget.
	share int
	// garbage is what large buffers have given back since the budget last asked for a collection.
	garbage atomic.Int64
}

// New returns a budget of size bytes, on which each buffer draws only for what it holds beyond share.
func New(size int64, share int) *Budget {
	b := &Budget{share: share}
	b.free.Store(size)
	return b
}

// Free returns how many bytes are not reserved.
func (b *Budget) Free() int64 { return b.free.Load() }

// NewReservation returns an empty reservation for one buffer.
func (b *Budget) NewReservation() Reservation { return Reservation{budget: b} }

// noteGarbage notes that a buffer of size bytes is no longer used. The collector paces itself by the heap that
// it last saw, so after a few huge commands it would let several times the budget pile up as garbage.
func (b *Budget) noteGarbage(size int) {
	if size >= largeRelease && b.garbage.Add(int64(size)) >= maxGarbage {
		b.garbage.Store(0)
		go runtime.GC()
	}
}

// Reservation is what one buffer has drawn from a budget. It is not safe
// for concurrent use. The zero value belongs to no budget, and allows any size.
type Reservation struct {
	budget *Budget
	drawn  int
}

// Resize makes the reservation cover a buffer of size bytes. If the
// budget has too little left, it changes nothing and reports false.
func (r *Reservation) Resize(size int) bool {
	if r.budget == nil {
		return true
	}
	more := max(0, size-r.budget.share) - r.drawn
	if more == 0 {
		return true
	}
	left := r.budget.free.Add(-int64(more))
	if left < 0 && more > 0 {
		r.budget.free.Add(int64(more))
		return false
	}
	r.drawn += more
	r.budget.noteGarbage(-more)
	return true
}

// InUse reports whether the buffer is past its free share, and so holds some of the budget.
func (r *Reservation) InUse() bool { return r.drawn > 0 }

// Release gives back all that was drawn.
func (r *Reservation) Release() {
	if r.InUse() {
		r.Resize(0)
	}
}
