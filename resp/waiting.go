package resp

import (
	"context"
	"errors"
	"os"
	"time"

	"throttled/engine/call"
	"throttled/resp/internal/budget"
)

// maxReadAhead keeps a waiting client within its free share of memory. Outside
// Linux, a client that has sent more is found to have left only when its wait ends.
const maxReadAhead = budget.FreeShare / 2

// wait blocks until a call with WAIT has its final result, the client leaves or the server stops.
// It reports whether the client has left or been disconnected, in which case the connection ends.
func (c *conn) wait(request *call.Call) (abandoned bool) {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	c.setLargeCommandTimeout(false)
	watching := make(chan struct{})
	go func() {
		defer close(watching)
		if c.watchForHangUp() {
			cancel()
		}
	}()

	abandoned = c.server.service.Wait(ctx, c.server.closing, request)

	_ = c.socket.SetReadDeadline(time.Unix(1, 0)) // A deadline in the past ends the watcher's read.
	<-watching
	_ = c.socket.SetReadDeadline(time.Time{})
	c.done = c.done || abandoned
	return abandoned
}

// watchForHangUp reads ahead, which is the only portable way to learn that the
// client has left. It returns true once the client has, or false at the read deadline.
func (c *conn) watchForHangUp() bool {
	for len(c.input.Unparsed()) < maxReadAhead {
		room := c.input.RoomAhead()
		if room == nil {
			break
		}
		n, err := c.stream.Read(room)
		c.input.Filled(n)
		if err != nil {
			return !errors.Is(err, os.ErrDeadlineExceeded)
		}
	}
	return c.socket.Direct.AwaitHangUp()
}
