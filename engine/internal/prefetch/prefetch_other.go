//go:build !amd64 && !arm64

package prefetch

// Load does nothing on this processor.
func Load([]Span) {}
