package resp

import (
	"runtime"
	"sync/atomic"
)

// budget is memory that all connections share, so that their buffers are bounded in total.
type budget struct {
	free atomic.Int64
	// share is what each buffer may hold without drawing on the budget.
	share int
	// garbage is what large buffers have given back since the budget last asked for a collection.
	garbage atomic.Int64
}

const (
	largeRepayment = 8 << 20
	maxGarbage     = 128 << 20
)

// discard notes that a buffer of size bytes is no longer used. The collector paces itself by the heap that it
// last saw, so after a few huge commands it would let several times the budget pile up as garbage.
func (b *budget) discard(size int) {
	if size >= largeRepayment && b.garbage.Add(int64(size)) >= maxGarbage {
		b.garbage.Store(0)
		go runtime.GC()
	}
}

// fill sets up a budget of size bytes.
func (b *budget) fill(size int64, share int) {
	b.free.Store(size)
	b.share = share
}

// freeShare is what a buffer may hold without drawing on a budget. Ordinary
// clients stay within it, so a greedy one cannot starve them.
const freeShare = 64 << 10

// loan is what one buffer has drawn from a budget.
type loan struct {
	from  *budget
	drawn int
}

// cover sets the loan for a buffer of size bytes, and reports whether the budget allows that.
func (l *loan) cover(size int) bool {
	more := max(0, size-l.from.share) - l.drawn
	if more == 0 {
		return true
	}
	if l.from.free.Add(-int64(more)) < 0 && more > 0 {
		l.from.free.Add(int64(more))
		return false
	}
	l.drawn += more
	l.from.discard(-more)
	return true
}

func (l *loan) repay() {
	if l.drawn > 0 {
		l.cover(0)
	}
}
