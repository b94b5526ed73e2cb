package transport

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"throttled/cluster/internal/timeout"
	"throttled/persistence"
)

// ignoringMachine is a state machine without state.
type ignoringMachine struct{ raft.FSM }

func (ignoringMachine) Apply(*raft.Log) any         { return nil }
func (ignoringMachine) Restore(io.ReadCloser) error { return nil }

type inboxTransport struct {
	*raft.InmemTransport
	toRaft chan raft.RPC
}

func (t inboxTransport) Consumer() <-chan raft.RPC { return t.toRaft }

// follower is a real Raft on a real data directory, behind an inbox. The test is its leader, in term 1.
type follower struct {
	inbox
	t    *testing.T
	raft *raft.Raft
}

var leaderHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}

func newFollower(t *testing.T) follower {
	directory, err := persistence.Open(t.TempDir(), hclog.NewNullLogger())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = directory.Close() })
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = "follower", hclog.NewNullLogger()
	_, memory := raft.NewInmemTransport("follower")
	transport := inboxTransport{memory, make(chan raft.RPC)}
	r, err := raft.NewRaft(config, ignoringMachine{}, directory.Store, directory.Store, directory.Snapshots, transport)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Shutdown().Error() })
	return follower{inbox{state: r, preVotes: &preVoteTieBreak{self: "follower", headStart: new(timeout.Policy).HeadStart}, toRaft: transport.toRaft}, t, r}
}

func (f follower) send(rpc raft.RPC) raft.RPCResponse {
	responses := make(chan raft.RPCResponse, 1)
	rpc.RespChan = responses
	f.deliver(f.t.Context(), rpc)
	return <-responses
}

func (f follower) install(index uint64) {
	f.t.Helper()
	reply := f.send(raft.RPC{Reader: strings.NewReader("state"), Command: &raft.InstallSnapshotRequest{
		RPCHeader: leaderHeader, SnapshotVersion: raft.SnapshotVersionMax, Term: 1, LastLogIndex: index, LastLogTerm: 1,
		Size: 5, Configuration: raft.EncodeConfiguration(raft.Configuration{}),
	}})
	if reply.Error != nil || !reply.Response.(*raft.InstallSnapshotResponse).Success {
		f.t.Fatalf("snapshot %d was refused: %v", index, reply.Error)
	}
}

// accepts sends the entries after previous, up to last.
func (f follower) accepts(term, previous, last uint64) bool {
	request := &raft.AppendEntriesRequest{RPCHeader: leaderHeader, Term: term, PrevLogEntry: previous, PrevLogTerm: 1}
	for index := previous + 1; index <= last; index++ {
		request.Entries = append(request.Entries, &raft.Log{Index: index, Term: 1})
	}
	return f.send(raft.RPC{Command: request}).Response.(*raft.AppendEntriesResponse).Success
}

func TestFollowerAcceptsEntriesAgainAfterASnapshot(t *testing.T) {
	f := newFollower(t)
	f.install(100)
	for _, step := range []struct {
		what                       string
		term, previous, last, ends uint64
		accepted                   bool
	}{
		{"the first entries", 1, 100, 103, 103, true},
		{"the same again, after a lost reply", 1, 100, 105, 105, true},
		{"entries from inside the snapshot", 1, 90, 107, 107, true},
		{"only entries that the snapshot has", 1, 90, 95, 107, true},
		{"entries after a gap", 1, 110, 112, 107, false},
		{"entries from a deposed leader", 0, 100, 109, 107, false},
	} {
		if got := f.accepts(step.term, step.previous, step.last); got != step.accepted || f.raft.LastIndex() != step.ends {
			t.Errorf("%s: accepted is %t and the log ends at %d, want %t and %d", step.what, got, f.raft.LastIndex(), step.accepted, step.ends)
		}
	}
}

func TestOlderSnapshotDoesNotMoveAFollowerBack(t *testing.T) {
	f := newFollower(t)
	f.install(100)
	f.install(50)
	if applied := f.raft.AppliedIndex(); applied != 100 || !f.accepts(1, 50, 101) || f.raft.LastIndex() != 101 {
		t.Errorf("the follower has applied %d, and its log ends at %d", applied, f.raft.LastIndex())
	}
}

func TestOfTwoCrossingPreVotesTheLowerIDGoesOn(t *testing.T) {
	f := newFollower(t)
	for rival, goesOn := range map[string]bool{"a": false, "z": true} {
		var own raft.RequestPreVoteResponse
		err := f.preVotes.ask(&own, func() error {
			own.Granted = true
			header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(rival), Addr: []byte(rival)}
			reply := f.send(raft.RPC{Command: &raft.RequestPreVoteRequest{RPCHeader: header, Term: 1}})
			if !reply.Response.(*raft.RequestPreVoteResponse).Granted {
				return fmt.Errorf("%s was refused", rival)
			}
			return nil
		})
		if err != nil || own.Granted != goesOn {
			t.Errorf("against %s the node goes on: %t, want %t; error: %v", rival, own.Granted, goesOn, err)
		}
	}
}
