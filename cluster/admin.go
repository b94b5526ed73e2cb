package cluster

import (
	"io"

	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/engine/call"
)

// Remove takes a member out of the cluster.
func (n *Node) Remove(id string) *call.Error {
	_, err := n.membership.askLeader(peer.Hello{Purpose: peer.ForRemoving, Member: id})
	return err
}

// Transfer hands leadership to a member, or to any that is fit if id is empty.
func (n *Node) Transfer(id string) *call.Error {
	_, err := n.membership.askLeader(peer.Hello{Purpose: peer.ForTransfer, Member: id})
	return err
}

// StartSnapshot asks for a snapshot, whatever the size of the log.
func (n *Node) StartSnapshot() { n.compactor.request() }

var errBehind = &call.Error{Code: call.TryAgain, Text: "this node is behind the leader: take the backup from another"}

// Backup returns a snapshot with every change that was acknowledged before the call.
func (n *Node) Backup() (io.ReadCloser, *call.Error) {
	leader, failure := n.membership.askLeader(peer.Hello{Purpose: peer.ForBarrier})
	if failure != nil {
		return nil, errNotLeading
	}
	if n.retry.untilApplied(func() replica.Outcome {
		if n.machine.Position().Index < leader.Applied {
			return replica.NotApplied
		}
		return replica.Answered
	}) != replica.Answered {
		return nil, errBehind
	}
	future := n.compactor.snapshot()
	err := future.Error()
	var content io.ReadCloser
	if err == nil {
		_, content, err = future.Open()
	}
	if err != nil {
		return nil, &call.Error{Code: call.TryAgain, Text: "cannot take a snapshot: " + err.Error()}
	}
	return content, nil
}
