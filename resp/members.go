package resp

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tidwall/redcon"

	"throttled/cluster"
	"throttled/engine/call"
	"throttled/engine/syntax"
	"throttled/resp/internal/parse"
	"throttled/resp/internal/wire"
	"throttled/service"
)

// Cluster is what the commands for operators need of a node.
type Cluster interface {
	Status() cluster.Status
	Members() []cluster.Member
	Remove(id string) *call.Error
	// Transfer hands leadership to that member, or to any if id is empty.
	Transfer(id string) *call.Error
	StartSnapshot()
	// Backup returns a copy of all state, with every change that was acknowledged before.
	Backup() (io.ReadCloser, *call.Error)
}

// clustered wraps a command that needs a cluster, and logs it if it is for the admin.
func clustered(run func(*conn, Cluster, [][]byte) *call.Error) func(*conn, [][]byte) *call.Error {
	return func(c *conn, args [][]byte) *call.Error {
		if c.server.options.Cluster == nil {
			return call.Invalidf("this server runs --in-memory, so it has no members and nothing on disk")
		}
		// A backup is logged once, and not for each of its parts.
		continuesBackup := c.backup != nil && len(args) == 2 && syntax.Is(args[1], "BACKUP")
		err := run(c, c.server.options.Cluster, args)
		if cmd, _ := c.resolve(args); cmd.right == service.Administer && !continuesBackup {
			audit(c, cmd, c.user, memberNamed(args), err)
		}
		return err
	}
}

// memberNamed returns the id in a CL.NODE command, if it has one.
func memberNamed(args [][]byte) string {
	if len(args) < 3 {
		return ""
	}
	return string(args[2][:min(len(args[2]), call.MaxName)])
}

func nodeList(c *conn, node Cluster, _ [][]byte) *call.Error {
	var lines []string
	for _, m := range node.Members() {
		line := fmt.Sprintf("id=%s address=%s role=%s reachable=%t", m.ID, m.Address, m.Role, m.Reachable)
		if m.Reachable {
			line += fmt.Sprintf(" release=%s applied=%d", m.Release, m.Applied)
		}
		if m.Reachable && len(m.Differs) > 0 {
			line += " differs=" + strings.Join(m.Differs, ",")
		}
		if m.Announce != "" {
			line += " announce=" + m.Announce
		}
		lines = append(lines, line)
	}
	c.batch.local = wire.AppendList(c.batch.local, lines)
	return nil
}

func nodeRemove(c *conn, node Cluster, args [][]byte) *call.Error {
	if err := node.Remove(memberNamed(args)); err != nil {
		return err
	}
	return acknowledge(c, nil)
}

func nodeTransfer(c *conn, node Cluster, args [][]byte) *call.Error {
	if len(args) > 3 {
		return parse.SyntaxError(args[3], "at most one id")
	}
	if err := node.Transfer(memberNamed(args)); err != nil {
		return err
	}
	return acknowledge(c, nil)
}

func backgroundSave(c *conn, node Cluster, _ [][]byte) *call.Error {
	node.StartSnapshot()
	c.batch.local = redcon.AppendString(c.batch.local, "Background saving started")
	return nil
}

const backupPart = 1 << 20

func nodeBackup(c *conn, node Cluster, _ [][]byte) (failure *call.Error) {
	if c.backup == nil {
		c.backup, failure = node.Backup()
		if failure != nil {
			return failure
		}
	}
	part := make([]byte, backupPart)
	n, err := io.ReadFull(c.backup, part)
	switch {
	case err == nil || errors.Is(err, io.ErrUnexpectedEOF):
		c.batch.local = redcon.AppendBulk(c.batch.local, part[:n])
		return nil
	case errors.Is(err, io.EOF):
		c.batch.local = wire.AppendNull(c.batch.local, c.resp3)
	default:
		failure = call.Invalidf("cannot read the snapshot: %s", err)
	}
	endBackup(c)
	return failure
}

func endBackup(c *conn) {
	if c.backup != nil {
		_ = c.backup.Close()
		c.backup = nil
	}
}

func (t *infoText) raft(s cluster.Status) {
	t.text("raft_role", s.Role)
	t.text("raft_node_id", s.ID)
	t.text("raft_cluster_id", s.ClusterID)
	t.text("raft_leader_id", s.LeaderID)
	t.flag("raft_ready", s.Ready)
	t.number("raft_term", int64(s.Term))
	t.number("raft_voters", int64(s.Voters))
	t.number("raft_applied_index", int64(s.Applied))
	t.number("raft_last_log_term", int64(s.LastLogTerm))
	t.number("raft_last_log_index", int64(s.LastLogIndex))
	t.number("raft_election_timeout_ms", s.ElectionTimeout.Milliseconds())
	t.number("raft_lag", int64(s.Lag))
	t.number("raft_leader_changes", s.LeaderChanges)
	t.number("cluster_format", int64(s.Format))
	t.text("durability", s.Durability)
	t.number("clock_offset_ms", s.ClockOffset.Milliseconds())
	t.number("snapshots_taken", s.Snapshots)
	t.flag("snapshot_in_progress", s.Snapshotting)
}
