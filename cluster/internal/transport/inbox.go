package transport

import (
	"context"
	"io"

	"github.com/hashicorp/raft"
)

// raftState is the part of Raft's state that the transport reads. *raft.Raft has it.
type raftState interface {
	CurrentTerm() uint64
	// AppliedIndex is an index up to which this node holds the committed log, as entries or as a snapshot.
	AppliedIndex() uint64
	LastIndex() uint64
}

// inbox passes requests from the network to Raft's main loop, one at a time.
//
// hashicorp/raft checks a request against the follower's log alone. It rejects
// one that starts inside the follower's snapshot, which is what a leader sends
// after a lost reply, and the leader then sends a snapshot for ever. Committed
// entries are the same on all nodes, so the inbox takes them out of a request.
type inbox struct {
	state    raftState
	preVotes *preVoteTieBreak
	toRaft   chan<- raft.RPC
}

func (in inbox) run(ctx context.Context, fromNetwork <-chan raft.RPC) {
	for {
		select {
		case rpc := <-fromNetwork:
			in.deliver(ctx, rpc)
		case <-ctx.Done():
			return
		}
	}
}

func (in inbox) deliver(ctx context.Context, rpc raft.RPC) {
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		skipHeldEntries(request, in.state.AppliedIndex())
		in.pass(ctx, rpc)
	case *raft.InstallSnapshotRequest:
		if request.Term == in.state.CurrentTerm() && request.LastLogIndex <= in.state.AppliedIndex() {
			go acknowledgeSnapshot(rpc, request.Term)
			return
		}
		// The applied index jumps, so the next request must not be compared with it until then.
		rpc.RespChan <- in.call(ctx, rpc)
	case *raft.RequestPreVoteRequest:
		reply := in.call(ctx, rpc)
		if response, ok := reply.Response.(*raft.RequestPreVoteResponse); ok && response.Granted {
			in.preVotes.grantedTo(raft.ServerID(request.ID))
		}
		rpc.RespChan <- reply
	default:
		in.pass(ctx, rpc)
	}
}

func (in inbox) pass(ctx context.Context, rpc raft.RPC) {
	select {
	case in.toRaft <- rpc:
	case <-ctx.Done():
	}
}

// call passes a request on, and returns Raft's response instead of sending it.
func (in inbox) call(ctx context.Context, rpc raft.RPC) raft.RPCResponse {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	in.pass(ctx, rpc)
	select {
	case response := <-responses:
		return response
	case <-ctx.Done():
		return raft.RPCResponse{Error: raft.ErrRaftShutdown}
	}
}

// skipHeldEntries makes a request start after the committed entries up to held.
// Raft does not look for the previous entry if its index is 0.
func skipHeldEntries(request *raft.AppendEntriesRequest, held uint64) {
	if request.PrevLogEntry > held {
		return
	}
	request.Entries = request.Entries[min(held-request.PrevLogEntry, uint64(len(request.Entries))):]
	request.PrevLogEntry, request.PrevLogTerm = 0, 0
}

// acknowledgeSnapshot answers for a snapshot that has nothing new. Installing it would move this node backwards.
func acknowledgeSnapshot(rpc raft.RPC, term uint64) {
	_, err := io.Copy(io.Discard, rpc.Reader)
	rpc.Respond(&raft.InstallSnapshotResponse{Term: term, Success: err == nil}, err)
}
