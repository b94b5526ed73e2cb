package resp

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/redcon"

	"throttled/cluster"
	"throttled/engine/call"
	"throttled/resp/internal/wire"
)

// This file presents the cluster to cluster-mode clients as one shard: every
// slot is on the leader, and the followers are its replicas.

const lastSlot = 16383

func (s *Server) mode() string {
	if s.options.Announce {
		return "cluster"
	}
	return "standalone"
}

// Clients that choose their mode by themselves look for these words.
var errNoCluster = call.Invalidf("This instance has cluster support disabled")

// shardNode is a member as a cluster-mode client sees it.
type shardNode struct {
	id, host string
	port     int64
	self     bool
}

// announced wraps a CLUSTER reply, which is given the nodes with the primary first.
func announced(reply func(c *conn, nodes []shardNode, epoch uint64) []byte) func(*conn, [][]byte) *call.Error {
	return func(c *conn, _ [][]byte) *call.Error {
		if !c.server.options.Announce {
			return errNoCluster
		}
		node := c.server.options.Cluster
		status := node.Status()
		members := slices.DeleteFunc(node.Members(), func(m cluster.Member) bool { return m.Announce == "" || !m.Reachable })
		if len(members) == 0 {
			return &call.Error{Code: call.TryAgain, Text: "this node has not joined its cluster yet"}
		}
		// During an election this node stands in for the leader: it holds calls, and forwards them.
		for _, id := range []string{status.ID, status.LeaderID} {
			if i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == id }); i >= 0 {
				members[0], members[i] = members[i], members[0]
			}
		}
		nodes := make([]shardNode, len(members))
		for i, m := range members {
			host, port, _ := net.SplitHostPort(m.Announce)
			nodes[i] = shardNode{id: fmt.Sprintf("%040s", m.ID), host: host, self: m.ID == status.ID}
			nodes[i].port, _ = strconv.ParseInt(port, 10, 64)
		}
		c.batch.local = reply(c, nodes, status.Term)
		return nil
	}
}

func appendSlotRange(out []byte) []byte { return redcon.AppendInt(redcon.AppendInt(out, 0), lastSlot) }

func clusterSlots(c *conn, nodes []shardNode, _ uint64) []byte {
	out := appendSlotRange(redcon.AppendArray(redcon.AppendArray(c.batch.local, 1), 2+len(nodes)))
	for _, n := range nodes {
		out = redcon.AppendInt(wire.AppendStrings(redcon.AppendArray(out, 4), n.host), n.port)
		out = wire.AppendMap(wire.AppendStrings(out, n.id), 0, c.resp3)
	}
	return out
}

func clusterShards(c *conn, nodes []shardNode, _ uint64) []byte {
	out := wire.AppendStrings(wire.AppendMap(redcon.AppendArray(c.batch.local, 1), 2, c.resp3), "slots")
	out = redcon.AppendArray(wire.AppendStrings(appendSlotRange(redcon.AppendArray(out, 2)), "nodes"), len(nodes))
	role, portName := "master", "port"
	if c.server.options.TLS != nil {
		portName = "tls-port"
	}
	for _, n := range nodes {
		out = wire.AppendStrings(wire.AppendMap(out, 7, c.resp3), "id", n.id, "endpoint", n.host, "ip", n.host, "role", role, "health", "online")
		out = redcon.AppendInt(wire.AppendStrings(out, portName), n.port)
		out = redcon.AppendInt(wire.AppendStrings(out, "replication-offset"), 0)
		role = "replica"
	}
	return out
}

func clusterNodes(c *conn, nodes []shardNode, epoch uint64) []byte {
	var lines strings.Builder
	flags, primary, slots := "master", "-", fmt.Sprintf(" 0-%d", lastSlot)
	for _, n := range nodes {
		if n.self {
			flags = "myself," + flags
		}
		fmt.Fprintf(&lines, "%s %s:%d@0 %s %s 0 0 %d connected%s\n", n.id, n.host, n.port, flags, primary, epoch, slots)
		flags, primary, slots = "slave", nodes[0].id, ""
	}
	return wire.AppendText(c.batch.local, lines.String(), c.resp3)
}

func clusterInfo(c *conn, nodes []shardNode, epoch uint64) []byte {
	var t infoText
	t.text("cluster_state", "ok")
	t.number("cluster_slots_assigned", lastSlot+1)
	t.number("cluster_slots_ok", lastSlot+1)
	t.number("cluster_slots_pfail", 0)
	t.number("cluster_slots_fail", 0)
	t.number("cluster_known_nodes", int64(len(nodes)))
	t.number("cluster_size", 1)
	t.number("cluster_current_epoch", int64(epoch))
	t.number("cluster_my_epoch", int64(epoch))
	return wire.AppendText(c.batch.local, t.String(), c.resp3)
}
