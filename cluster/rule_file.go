package cluster

import (
	"context"
	"errors"
	"net"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/rulefile"
)

// RuleFile is this node's copy of the file that --rules names. The zero value
// stands for a node without that flag. It is safe for concurrent use.
type RuleFile = rulefile.File

// RuleFileStatus is a reading of a node's rules file.
type RuleFileStatus = rulefile.Status

// RuleFileState says whether a node's rules file is the one in force.
type RuleFileState = rulefile.State

// The states. A node with no file is RuleFileOK unless a file owns the rules.
const (
	RuleFileOK      = rulefile.OK
	RuleFileDiffers = rulefile.Differs
	RuleFileInvalid = rulefile.Invalid
)

// ruleFilePeers gives a rulefile.Keeper the votes and the files of the voters.
type ruleFilePeers struct {
	ctx     context.Context
	group   *group
	network *peer.Network
}

// votes returns the vote of each voter. One that does not answer abstains.
func (p ruleFilePeers) votes() (votes []rulefile.Vote) {
	for _, voter := range p.group.voters() {
		votes = append(votes, p.voteOf(voter))
	}
	return votes
}

func (p ruleFilePeers) voteOf(voter raft.Server) rulefile.Vote {
	if health := p.group.health(voter); health.Fresh() {
		return rulefile.Vote(health.RuleFile)
	}
	return rulefile.Abstention
}

// fetch gets the text of a file from a voter that has it.
func (p ruleFilePeers) fetch(vote rulefile.Vote) (text []byte, err error) {
	err = errors.New("no voter has the file any more")
	for _, voter := range p.group.voters() {
		if p.voteOf(voter) != vote {
			continue
		}
		var conn net.Conn
		conn, _, err = p.network.Dial(p.ctx, voter.Address, peer.Hello{Purpose: peer.ForRuleFile})
		if err != nil {
			continue
		}
		text, err = rulefile.Receive(conn)
		_ = conn.Close()
		if err == nil {
			break
		}
	}
	return text, err
}

// beginLoad decides a load of the rules file, if there is one, and does not wait for its commit.
func beginLoad(e *replica.Epoch, load *rulefile.Load) {
	if load != nil {
		decision := e.Begin(&load.Batch)
		go func() { _ = load.Finish(decision.Wait() == replica.Answered) }()
	}
}
