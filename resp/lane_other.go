//go:build !linux

package resp

// lanes need epoll. Elsewhere each connection stays with its own goroutine.
type lanes struct{}

func newLanes() lanes    { return lanes{} }
func (lanes) lend(*conn) {}
