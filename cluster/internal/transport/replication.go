package transport

import (
	"sync"

	"github.com/hashicorp/raft"

	"throttled/persistence"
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
		size += len(entry.Data) + persistence.EntryOverhead
	}
	for index, last := lastIndexOf(request)+1, state.LastIndex(); index <= last && size < maxAppendBytes; index++ {
		entry := new(raft.Log)
		if logs.GetLog(index, entry) != nil {
			break
		}
		size += len(entry.Data) + persistence.EntryOverhead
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
// Raft knows this too, but does not export it. The zero value is ready.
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
