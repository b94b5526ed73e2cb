//go:build amd64 || arm64

package table

import "unsafe"

// prefetch asks the processor for the cache lines at p and at p+reach.
//
//go:noescape
func prefetch(p unsafe.Pointer, reach uintptr)
