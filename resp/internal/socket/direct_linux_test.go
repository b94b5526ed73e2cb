package socket

import (
	"testing"
	"time"

	"throttled/resp/internal/loopback"
)

// When a connection is asked for room it also gives back the buffer of a large command, and
// sets the time-out of a large transaction. An idle client must not be able to put that off.
func TestRoomIsMadeBeforeWaitingForTheNextCommand(t *testing.T) {
	server, client := loopback.Pair(t)
	var d DirectIO
	d.open(server)
	if _, err := client.Write([]byte("?")); err != nil {
		t.Fatal(err)
	}
	_ = server.SetReadDeadline(time.Now().Add(10 * time.Second))
	answered, asked := false, false
	d.ReadWhile(func() []byte {
		asked = answered
		if asked {
			return nil
		}
		return make([]byte, 16)
	}, func(int) bool {
		answered = d.tryWrite([]byte("!")) == 1
		_ = server.SetReadDeadline(time.Unix(1, 0)) // so that a wait ends at once
		return true
	})
	if !answered || !asked {
		t.Errorf("answered: %v; asked for room afterwards: %v", answered, asked)
	}
}
