// Package prefetch asks the processor to load memory before it is needed.
//
// With a million keys, most of a call's time would be spent waiting for cache
// misses. A batch hides them by prefetching for later calls while it runs earlier ones.
package prefetch

import "unsafe"

// Span is the addresses of the first and the last of some bytes.
type Span struct{ First, Last uintptr }

// Of returns the span of the first size bytes at p.
func Of[T any](p *T, size uintptr) Span {
	first := uintptr(unsafe.Pointer(p))
	return Span{first, first + size - 1}
}
