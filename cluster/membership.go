package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/quorum"
	"throttled/cluster/internal/replica"
	"throttled/engine/call"
	"throttled/engine/syntax"
)

// membership sends and serves the requests that only the leader can fulfil: to join, to
// remove a member, to hand over, and to commit everything so far. It is safe for concurrent use.
type membership struct {
	ctx      context.Context
	group    *group
	network  *peer.Network
	machine  *replica.StateMachine
	handover *handover
	locks    *leaderLocks
	retry    *retrier
	log      *slog.Logger
}

var errNotLeading = &call.Error{Code: call.TryAgain, Text: "no leader could take the request, and nothing was changed"}

// askLeader sends a request to whichever node leads, and repeats it while that has provably
// changed nothing. It returns what the leader said of itself.
func (s *membership) askLeader(h peer.Hello) (leader peer.Info, failure *call.Error) {
	s.retry.untilApplied(func() replica.Outcome {
		address, _ := s.group.raft.LeaderWithID()
		leader, failure = s.request(address, h)
		if failure != nil && failure.Code == call.TryAgain {
			return replica.NotApplied
		}
		return replica.Answered
	})
	return leader, failure
}

// request sends a request once to a leader, which may be this node.
func (s *membership) request(leader raft.ServerAddress, h peer.Hello) (peer.Info, *call.Error) {
	id, _ := peer.SplitAddress(leader)
	if id == "" {
		return peer.Info{}, errNotLeading
	}
	if id == s.group.id {
		h.From = s.group.self()
		failure := s.serveRequest(h)
		return s.group.self(), failure
	}
	reply, err := s.network.Ask(s.ctx, leader, h)
	switch {
	case errors.Is(err, peer.ErrUnanswered):
		return peer.Info{}, errInDoubt
	case err != nil:
		return peer.Info{}, errNotLeading
	default:
		return reply.From, reply.Failure
	}
}

// serveRequest is the leader's side of request.
func (s *membership) serveRequest(h peer.Hello) *call.Error {
	if s.group.raft.State() != raft.Leader {
		return errNotLeading
	}
	if h.Purpose == peer.ForBarrier {
		if e := s.machine.Serving(); e == nil || e.Barrier().Wait() != replica.Answered {
			return errNotLeading
		}
		return nil
	}
	// A change waits for the one before it, which may be waiting for a disk.
	if !s.locks.members.TryLock() {
		return errNotLeading
	}
	done := make(chan *call.Error, 1)
	go func() {
		defer s.locks.members.Unlock()
		done <- s.changeMembers(h)
	}()
	select {
	case failure := <-done:
		return failure
	case <-time.After(2 * s.group.timeouts.Call()):
		return errInDoubt
	}
}

func (s *membership) changeMembers(h peer.Hello) *call.Error {
	_, known := s.group.member(h.Member)
	switch {
	case h.Purpose == peer.ForJoining:
		return s.admit(h.From)
	case !known && (h.Member != "" || h.Purpose == peer.ForRemoving):
		return call.Invalidf("there is no member %s: CL.NODE LIST shows the ids", syntax.Show([]byte(h.Member)))
	case h.Purpose == peer.ForRemoving:
		return s.remove(h.Member)
	case h.Member == s.group.id:
		return nil
	default:
		return s.handover.to(h.Member)
	}
}

// changeOutcome waits for a change, and turns Raft's error into one for the client.
func changeOutcome(change raft.Future) *call.Error {
	switch err := change.Error(); {
	case err == nil:
		return nil
	case replica.NotAppended(err):
		return errNotLeading
	default:
		return &call.Error{Code: call.Uncertain, Text: "the change may or may not have been made: " + err.Error()}
	}
}

// admit takes a node one step towards being a voter. The node repeats its request until it is one.
func (s *membership) admit(node peer.Info) *call.Error {
	id, address := raft.ServerID(node.ID), peer.Address(node.ID, node.Address)
	known, isMember := s.group.member(node.ID)
	switch {
	case !isMember && node.Voted:
		return call.Invalidf("this node was removed from the cluster: empty its data directory to join again")
	case !isMember || known.Address != address:
		s.log.Info("a node is joining, or has moved", "member", address)
		return changeOutcome(s.group.raft.AddNonvoter(id, address, 0, s.group.timeouts.Call())) // A voter that has moved keeps its vote.
	case known.Suffrage == raft.Voter || node.Applied == 0 || !s.group.keepsUp(node.Applied):
		return nil
	}
	for _, old := range s.group.members() {
		if _, place := peer.SplitAddress(old.Address); place == node.Address && old.ID != id {
			s.log.Info("replacing the member that was at this address", "old", old.Address, "new", address)
			if err := changeOutcome(s.group.raft.RemoveServer(old.ID, 0, s.group.timeouts.Call())); err != nil {
				return err
			}
		}
	}
	s.log.Info("a node has caught up, and gets its vote", "member", address)
	return changeOutcome(s.group.raft.AddVoter(id, address, 0, s.group.timeouts.Call()))
}

// remove takes a member out, unless the rest would have no majority. A leader hands over before it
// is removed.
func (s *membership) remove(id string) *call.Error {
	rest := slices.DeleteFunc(s.group.voters(), func(m raft.Server) bool { return string(m.ID) == id })
	needed := quorum.Size(len(rest))
	alive := slices.DeleteFunc(rest, func(m raft.Server) bool { return !s.group.health(m).Fresh() })
	if len(alive) < needed {
		return call.Invalidf("without %s the cluster would have no majority that answers", id)
	}
	if id == s.group.id {
		if err := s.handover.to(""); err != nil {
			return err
		}
		return errNotLeading // The caller then asks the new leader.
	}
	return changeOutcome(s.group.raft.RemoveServer(raft.ServerID(id), 0, s.group.timeouts.Call()))
}
