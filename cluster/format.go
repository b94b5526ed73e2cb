package cluster

import (
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"throttled/engine/call"
	"throttled/engine/format"
	"throttled/persistence"
)

// The cluster's format is the version in the header of the last entry that
// opened an epoch. It is therefore the same on every node at each point of the
// log, and never changes within an epoch. It rises when a leader finds that
// every member's release knows a later one: that leader opens a new epoch.

// commonFormat returns the newest format that every member is known to read.
// A member that does not answer may be running any release. Cards from a probe
// count too, since they may be of listed peers that have not joined yet.
func (n *Node) commonFormat(probed []card) int {
	format := persistence.Format
	for _, c := range probed {
		if c.ID != "" {
			format = min(format, c.Format)
		}
	}
	for _, member := range n.members() {
		if seen := n.sight(member); seen.fresh() {
			format = min(format, seen.Format)
		} else if !slices.ContainsFunc(probed, func(c card) bool { return c.ID == string(member.ID) }) {
			format = 1
		}
	}
	return max(format, n.fsm.current().Format)
}

// openingFormat returns the format for a new epoch. A new cluster asks its
// peers, so that it need not wait to hear from them to have the newest.
func (n *Node) openingFormat() int {
	if at := n.fsm.current(); !at.Formed && at.Format < persistence.Format {
		return n.commonFormat(n.probe())
	}
	return n.commonFormat(nil)
}

// keepFormat marks the data directory with the cluster's format. On the leader it ends
// the epoch if the next can have a later format. Calls are held meanwhile.
func (n *Node) keepFormat() {
	if err := n.directory.MarkFormat(n.fsm.current().Format); err != nil {
		n.warnings.warn("cannot record the format in the data directory", "error", err)
	}
	e := n.epoch.Load()
	if e != nil && e.format < persistence.Format && n.commonFormat(nil) > e.format && n.commonFormat(n.probe()) > e.format {
		e.drain()
	}
}

// forward passes a batch to the leader, in a form that its release understands.
func (n *Node) forward(leader raft.ServerAddress, b *call.Batch) outcome {
	if n.options.Engine.Format() < format.V2 {
		switch seen := n.sight(raft.Server{Address: leader}); {
		case seen.Format >= int(format.V2):
		case !seen.fresh():
			return notApplied
		default:
			restore := call.Downgrade(b, time.Now().UnixNano())
			defer restore()
		}
	}
	return n.forwarder.forward(n, leader, b)
}
