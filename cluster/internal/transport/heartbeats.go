package transport

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// heartbeatWait is how long a heartbeat is waited for before other signs of life count.
const heartbeatWait = 100 * time.Millisecond

// heartbeats keeps a leader in office while its followers are busy or far away.
//
// A follower answers heartbeats on the goroutine that writes its log, and Raft
// deposes a leader whose answers are late by a time that cannot be changed. So
// a late heartbeat is reported as answered while the follower shows other signs
// of life. No promise rests on heartbeats: only commits confirm a leader.
// The zero value is ready.
type heartbeats struct {
	mutex sync.Mutex
	// late has the heartbeats that were reported as answered and are still in flight.
	late map[raft.ServerAddress]chan error
}

// send sends a heartbeat, unless the last one is still in flight, and waits for it or for alive to report true.
func (h *heartbeats) send(target raft.ServerAddress, heartbeat func() error, alive func() bool) error {
	h.mutex.Lock()
	answer := h.late[target]
	delete(h.late, target)
	h.mutex.Unlock()
	if answer == nil || len(answer) > 0 {
		answer = make(chan error, 1)
		go func() { answer <- heartbeat() }()
	}
	for {
		select {
		case err := <-answer:
			return err
		case <-time.After(heartbeatWait):
		}
		if alive() {
			h.keep(target, answer)
			return nil
		}
	}
}

func (h *heartbeats) keep(target raft.ServerAddress, answer chan error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.late == nil {
		h.late = map[raft.ServerAddress]chan error{}
	}
	h.late[target] = answer
}
