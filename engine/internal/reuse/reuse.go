// Package reuse helps slices to be used over and over, so that a call allocates nothing.
package reuse

// Extend lengthens a slice by one element and returns it. Unlike append it leaves in that
// element whatever an earlier use put there, so that the element's own buffers are reused too.
func Extend[S ~[]T, T any](s *S) *T {
	if len(*s) == cap(*s) {
		var zero T
		*s = append(*s, zero)
	} else {
		*s = (*s)[:len(*s)+1]
	}
	return &(*s)[len(*s)-1]
}
