package cluster

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/forward"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/engine"
	"throttled/engine/call"
	"throttled/engine/format"
)

// forwarder passes batches to the leader. It is the forward.Cluster of its own client.
type forwarder struct {
	ctx     context.Context
	group   *group
	network *peer.Network
	engine  *engine.Engine
	client  forward.Client
}

// forward passes a batch to the leader, in a form that the leader's release understands.
func (f *forwarder) forward(leader raft.ServerAddress, b *call.Batch) replica.Outcome {
	if f.engine.Format() < format.V2 {
		switch health := f.Health(leader); {
		case health.Format >= format.V2:
		case !health.Fresh():
			return replica.NotApplied
		default:
			restore := call.Downgrade(b, time.Now().UnixNano())
			defer restore()
		}
	}
	return f.client.Forward(leader, b)
}

// DialLeader implements forward.Cluster.
func (f *forwarder) DialLeader(leader raft.ServerAddress) (net.Conn, error) {
	conn, _, err := f.network.Dial(f.ctx, leader, peer.Hello{Purpose: peer.ForCalls})
	return conn, err
}

// Leader implements forward.Cluster.
func (f *forwarder) Leader() raft.ServerAddress {
	leader, _ := f.group.raft.LeaderWithID()
	return leader
}

// Health implements forward.Cluster.
func (f *forwarder) Health(address raft.ServerAddress) peer.Health {
	return f.group.peers.Health(address)
}
