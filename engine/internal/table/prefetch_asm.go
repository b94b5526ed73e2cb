//go:build amd64 || arm64

package table

// Prefetch asks the processor for the cache line at each address, and the one
// reach bytes on. It never faults, so it needs no lock. That matters: an
// atomic instruction between two prefetches would keep their page walks from overlapping.
//
//go:noescape
func Prefetch(addresses []uintptr, reach uintptr)
