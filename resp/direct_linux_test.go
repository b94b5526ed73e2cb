package resp

import (
	"testing"
	"time"
)

// It is in room that a connection gives back the buffer of a large command, and
// sets the time-out of a large transaction. An idle client must not put that off.
func TestRoomIsMadeBeforeWaitingForTheNextCommand(t *testing.T) {
	server, client := tcpPair(t)
	var d directIO
	d.open(server)
	if _, err := client.Write([]byte("?")); err != nil {
		t.Fatal(err)
	}
	_ = server.SetReadDeadline(time.Now().Add(10 * time.Second))
	answered, asked := false, false
	d.readWhile(func() []byte {
		if asked = answered; asked {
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
