package cluster

import (
	"errors"
	"io"
	"net"
	"time"

	"throttled/engine/rules"
)

// This file connects a node's ruleKeeper to its peers and its epochs.

// fetchTimeout is enough for the largest rules file on a narrow link.
const fetchTimeout = time.Minute

func (n *Node) fileVotes() (votes []fileVote) {
	for _, voter := range n.voters() {
		vote := abstention
		if seen := n.sight(voter); seen.fresh() {
			vote = seen.RuleFile
		}
		votes = append(votes, vote)
	}
	return votes
}

// fetchRuleFile gets the text of a file from a voter that has it.
func (n *Node) fetchRuleFile(vote fileVote) (text []byte, err error) {
	err = errors.New("no voter has the file any more")
	for _, voter := range n.voters() {
		if seen := n.sight(voter); !seen.fresh() || seen.RuleFile != vote {
			continue
		}
		var conn net.Conn
		if conn, _, err = n.network.dial(n.ctx, voter.Address, hello{Purpose: forRuleFile}); err != nil {
			continue
		}
		_ = conn.SetDeadline(time.Now().Add(fetchTimeout))
		text, err = io.ReadAll(io.LimitReader(conn, rules.MaxFile))
		_ = conn.Close()
		if err == nil {
			break
		}
	}
	return text, err
}

// sendRuleFile is the other end of fetchRuleFile. The text ends where the connection does, and its digest shows whether it is whole.
func sendRuleFile(conn net.Conn, own *RuleFile) {
	if file, _ := own.read(); file != nil {
		_ = conn.SetDeadline(time.Now().Add(fetchTimeout))
		_, _ = conn.Write(file.Text)
	}
}

// keepRules loads the majority's file when it is due, and reports on this node's own.
func (n *Node) keepRules() {
	if e := n.epoch.Load(); e != nil {
		n.rules.due(n.clock.now()).runIn(e)
	}
	n.rules.check(n.clock.now(), n.ready())
}

// runIn decides the load, if there is one, and does not wait for its commit.
func (l *pendingLoad) runIn(e *epoch) {
	if l != nil {
		ticket := e.begin(&l.batch)
		go func() { _ = l.finish(ticket.wait() == answered) }()
	}
}

// abandon is for a load, if there is one, that has no epoch to run in.
func (l *pendingLoad) abandon() {
	if l != nil {
		_ = l.finish(false)
	}
}
