//go:build amd64 || arm64

package prefetch

// Load asks the processor for the cache lines of each span. It never
// faults, so it needs no lock. That matters: an atomic instruction between two
// prefetches would keep their page walks from overlapping.
//
//go:noescape
func Load(spans []Span)
