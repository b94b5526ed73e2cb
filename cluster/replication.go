package cluster

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// maxAppendBytes bounds one message to a follower, unless a single entry is
// larger. One message is in flight, so a follower 150 ms away can take 27 MB a second.
const maxAppendBytes = 4 << 20

// fillRequest adds the entries that follow those of a request, up to maxAppendBytes.
//
// Raft bounds a request by a count of entries, and no count suits both a million
// small entries and a few huge ones. So it is told to send one entry, and the
// rest are added here. Raft reads what was sent from the request afterwards.
func fillRequest(request *raft.AppendEntriesRequest, logs raft.LogStore, state raftState) {
	if len(request.Entries) == 0 {
		return
	}
	entries, size := request.Entries, 0
	for _, entry := range entries {
		size += len(entry.Data) + entryOverhead
	}
	for index, last := lastIndexOf(request)+1, state.LastIndex(); index <= last && size < maxAppendBytes; index++ {
		entry := new(raft.Log)
		if logs.GetLog(index, entry) != nil {
			break
		}
		size += len(entry.Data) + entryOverhead
		if size <= maxAppendBytes {
			entries = append(entries, entry)
		}
	}
	// In a later term, what was read may be another leader's log.
	if state.CurrentTerm() == request.Term {
		request.Entries = entries
	}
}

// lastIndexOf returns the index up to which a follower's log matches once it has accepted the request.
func lastIndexOf(request *raft.AppendEntriesRequest) uint64 {
	return request.PrevLogEntry + uint64(len(request.Entries))
}

// followerProgress is how far each follower has acknowledged a leader's log.
// Raft knows this too, but does not tell. The zero value is ready.
type followerProgress struct {
	mutex   sync.Mutex
	term    uint64
	matched map[raft.ServerID]uint64
}

func (p *followerProgress) acknowledged(id raft.ServerID, term, index uint64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if term > p.term {
		p.term, p.matched = term, map[raft.ServerID]uint64{}
	}
	if term == p.term {
		p.matched[id] = index
	}
}

func (p *followerProgress) holds(id raft.ServerID, term, index uint64) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return term == p.term && p.matched[id] >= index
}

// heartbeatPatience is how long a heartbeat is waited for before other signs of life count.
const heartbeatPatience = 100 * time.Millisecond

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
		case <-time.After(heartbeatPatience):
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
