package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
	"throttled/engine/syntax"
)

// This file is the requests that only the leader can serve.

func (p purpose) isRequest() bool {
	return p == forJoining || p == forRemoving || p == forTransfer || p == forBarrier
}

var errNotLeading = &call.Error{Code: call.TryAgain, Text: "no leader could take the request, and nothing was changed"}

// Remove takes a member out of the cluster.
func (n *Node) Remove(id string) *call.Error {
	_, err := n.askLeader(hello{Purpose: forRemoving, Member: id})
	return err
}

// Transfer hands leadership to a member, or to any that is fit if id is empty.
func (n *Node) Transfer(id string) *call.Error {
	_, err := n.askLeader(hello{Purpose: forTransfer, Member: id})
	return err
}

func (n *Node) askLeader(h hello) (leader card, failure *call.Error) {
	n.untilLeader(func() outcome {
		address, _ := n.raft.LeaderWithID()
		if leader, failure = n.request(address, h); failure != nil && failure.Code == call.TryAgain {
			return notApplied
		}
		return answered
	})
	return leader, failure
}

func (n *Node) request(leader raft.ServerAddress, h hello) (card, *call.Error) {
	if id, _ := splitAddress(leader); id == "" {
		return card{}, errNotLeading
	} else if id == n.id {
		h.From = n.card()
		failure := n.serveRequest(h)
		return n.card(), failure
	}
	g, err := n.network.ask(n.ctx, leader, h)
	switch {
	case errors.Is(err, errUnanswered):
		return card{}, errInDoubt
	case err != nil:
		return card{}, errNotLeading
	default:
		return g.From, g.Failure
	}
}

func (n *Node) serveRequest(h hello) *call.Error {
	if n.raft.State() != raft.Leader {
		return errNotLeading
	}
	if h.Purpose == forBarrier {
		if e := n.epoch.Load(); e == nil || e.barrier().wait() != answered {
			return errNotLeading
		}
		return nil
	}
	// A change waits for the one before it, which may be waiting for a disk.
	if !n.changingMembers.TryLock() {
		return errNotLeading
	}
	done := make(chan *call.Error, 1)
	go func() {
		defer n.changingMembers.Unlock()
		done <- n.changeMembers(h)
	}()
	select {
	case failure := <-done:
		return failure
	case <-time.After(2 * n.timeouts.call()):
		return errInDoubt
	}
}

func (n *Node) changeMembers(h hello) *call.Error {
	_, known := n.member(h.Member)
	switch {
	case h.Purpose == forJoining:
		return n.admit(h.From)
	case !known && (h.Member != "" || h.Purpose == forRemoving):
		return call.Invalidf("there is no member %s: CL.NODE LIST shows the ids", syntax.Show([]byte(h.Member)))
	case h.Purpose == forRemoving:
		return n.remove(h.Member)
	case h.Member == n.id:
		return nil
	default:
		return n.handOver(h.Member)
	}
}

func changeOutcome(change raft.Future) *call.Error {
	switch err := change.Error(); {
	case err == nil:
		return nil
	case notAppended(err):
		return errNotLeading
	default:
		return &call.Error{Code: call.Uncertain, Text: "the change may or may not have been made: " + err.Error()}
	}
}

// admit takes a node one step towards being a voter. It asks again until it is one.
func (n *Node) admit(joiner card) *call.Error {
	id, address := raft.ServerID(joiner.ID), raftAddress(joiner.ID, joiner.Address)
	known, isMember := n.member(joiner.ID)
	switch {
	case !isMember && joiner.Voted:
		return call.Invalidf("this node was removed from the cluster: empty its data directory to join again")
	case !isMember || known.Address != address:
		n.log.Info("a node is joining, or has moved", "member", address)
		return changeOutcome(n.raft.AddNonvoter(id, address, 0, n.timeouts.call())) // which leaves a voter its vote
	case known.Suffrage == raft.Voter || joiner.Applied == 0 || !n.keepsUp(joiner.Applied):
		return nil
	}
	for _, old := range n.members() {
		if _, place := splitAddress(old.Address); place == joiner.Address && old.ID != id {
			n.log.Info("replacing the member that was at this address", "old", old.Address, "new", address)
			if err := changeOutcome(n.raft.RemoveServer(old.ID, 0, n.timeouts.call())); err != nil {
				return err
			}
		}
	}
	n.log.Info("a node has caught up, and gets its vote", "member", address)
	return changeOutcome(n.raft.AddVoter(id, address, 0, n.timeouts.call()))
}

func (n *Node) remove(id string) *call.Error {
	rest := slices.DeleteFunc(n.voters(), func(m raft.Server) bool { return string(m.ID) == id })
	needed := majority(len(rest))
	if alive := slices.DeleteFunc(rest, func(m raft.Server) bool { return !n.sight(m).fresh() }); len(alive) < needed {
		return call.Invalidf("without %s the cluster would have no majority that answers", id)
	}
	if id == n.id {
		if err := n.handOver(""); err != nil {
			return err
		}
		return errNotLeading // the caller asks the new leader
	}
	return changeOutcome(n.raft.RemoveServer(raft.ServerID(id), 0, n.timeouts.call()))
}
