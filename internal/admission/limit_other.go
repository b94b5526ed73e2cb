//go:build !unix

package admission

// OpenFileLimit returns how many handles Windows lets a process hold.
func OpenFileLimit() (int, error) { return 1 << 24, nil }
