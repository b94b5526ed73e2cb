//go:build !race

package harness

// Race reports whether this program, and so the server, has the race detector.
const Race = false
