// Package timeout says how long each wait between nodes lasts, and adapts those waits to the
// measured disks and round trips. It measures nothing itself, and imports no other part of the
// cluster.
package timeout

import (
	"sync/atomic"
	"time"
)

const (
	// PollInterval is how often a node does its periodic work, such as checking the health of its peers.
	PollInterval = 100 * time.Millisecond
	// RetryPause is how long a node waits before it tries again something that needs a leader.
	RetryPause = 20 * time.Millisecond
	// MaxQueueing bounds how long a batch waits behind large entries that keep committing.
	MaxQueueing = time.Minute

	// DefaultElection is long enough that two busy cores cause no
	// election. A dead leader is noticed after one to three of them.
	DefaultElection = 350 * time.Millisecond

	// An election waits for four round trips if the candidate has to connect
	// first. It also waits for four writes in a row: the term and the vote, on
	// the candidate and then on a voter. The fifth write is a reserve.
	electionRoundTrips = 4
	electionWrites     = 5
	// includedDelay is how much of those waits the default time-out already allows for.
	includedDelay = 100 * time.Millisecond
	// maxMeasuredDelay bounds what measurements add. Slower hosts need the flag.
	maxMeasuredDelay = 4 * time.Second
	// timeoutStep keeps the time-outs from changing with every measurement.
	timeoutStep = 50 * time.Millisecond

	// slowestLink is the rate, in bytes a second, that a wait for a large message allows for.
	slowestLink = 1 << 20
)

// Measurements are the delays that the time-outs adapt to.
type Measurements struct {
	// RoundTrip is the round-trip time to the farthest member, and LeaderRoundTrip the one to the leader.
	RoundTrip, LeaderRoundTrip time.Duration
	// Write is how long the slowest member takes to make a small write durable.
	Write time.Duration
}

// Policy has every wait between nodes that depends on their distance or their
// disks. The zero value has the time-outs of quick hosts. It is safe for concurrent use.
type Policy struct {
	// Configured is how much longer than the default the operator wants the election time-out.
	Configured time.Duration
	// measured is what slow links and disks add to an election, and leaderDistance what they add to a heartbeat.
	measured, leaderDistance atomic.Int64
}

// Adapt follows the measurements, and reports whether any time-out has changed.
func (t *Policy) Adapt(m Measurements) (changed bool) {
	delay := electionRoundTrips*m.RoundTrip + electionWrites*m.Write - includedDelay
	measured := min(max(delay, 0), maxMeasuredDelay).Truncate(timeoutStep)
	distance := min(m.LeaderRoundTrip, measured).Truncate(timeoutStep)
	oldMeasured, oldDistance := t.measured.Swap(int64(measured)), t.leaderDistance.Swap(int64(distance))
	return oldMeasured != int64(measured) || oldDistance != int64(distance)
}

// extra is how much longer than on quick hosts an election may take.
func (t *Policy) extra() time.Duration { return max(t.Configured, time.Duration(t.measured.Load())) }

// LeaderLease is how long Raft lets a leader go without answers from a majority. It cannot change while Raft runs.
func (t *Policy) LeaderLease() time.Duration { return DefaultElection + t.Configured }

// Heartbeat is how long a follower waits for its leader. Disks do not count,
// because a leader sends heartbeats while it writes. A far or slow member
// therefore does not delay the failover of the others.
func (t *Policy) Heartbeat() time.Duration {
	return DefaultElection + max(t.Configured, time.Duration(t.leaderDistance.Load()))
}

// Election is how long a candidate waits for votes, and how long Raft gives a transfer.
func (t *Policy) Election() time.Duration { return DefaultElection + t.extra() }

// Call is how long a batch waits for a leader, or for the commit of a small entry. It covers a
// failover: the flag delays the start of the election, and slow hosts each of its steps.
func (t *Policy) Call() time.Duration {
	return 2*time.Second + 4*(t.Configured+time.Duration(t.measured.Load()))
}

// HeadStart is how long a candidate with a pre-vote needs to store its own vote and ask for this node's.
func (t *Policy) HeadStart() time.Duration { return time.Duration(t.measured.Load()) * 2 / 3 }

// Link is how long a follower waits for the leader to answer a forwarded batch. It is longer than
// Call, so that a leader that times out can still say whether the batch was applied.
func (t *Policy) Link() time.Duration { return t.Call() + 200*time.Millisecond + t.extra() }

// Deposed is how long an old leader has to answer once there is a new one.
func (t *Policy) Deposed() time.Duration { return 300*time.Millisecond + t.extra() }

// Dial is how long it may take to connect to a peer, and then again to be greeted.
func (t *Policy) Dial() time.Duration { return time.Second + t.extra() }

// Request is how long a node waits for the leader to change the members or to hand over.
func (t *Policy) Request() time.Duration { return 3 * t.Call() }

// Stall is how long a connection between peers may make no progress.
func (t *Policy) Stall() time.Duration { return 3*time.Second + t.extra() }

// Idle is how long an incoming connection may be silent. Those from a live leader are never silent
// for so long.
func (t *Policy) Idle() time.Duration { return 2 * t.Stall() }

// Health is how long a peer's answer to a health check stays valid.
func (t *Policy) Health() time.Duration { return 5*PollInterval + t.extra() }

// SignOfLife is how long after a peer's last answer a late heartbeat is put down to its being busy.
func (t *Policy) SignOfLife() time.Duration { return 3*PollInterval + t.extra() }

// Lag is how far behind the leader a member may be and still count as keeping up.
func (t *Policy) Lag() time.Duration { return time.Second + t.extra() }

// Successor is how long a leader that hands over waits for a voter to have its log.
func (t *Policy) Successor() time.Duration { return 600*time.Millisecond + t.extra() }

// HungDisk is how long a leader's write may take before it makes way for another node.
func (t *Policy) HungDisk() time.Duration { return time.Second + t.extra() }

// ForRaft returns the time-outs for Raft's configuration. Each is a millisecond longer than it
// need be. That lets a sole voter shorten the heartbeat time-out, which makes Raft hold an
// election at once.
func (t *Policy) ForRaft() (heartbeat, election time.Duration) {
	return t.Heartbeat() + time.Millisecond, t.Election() + time.Millisecond
}

// TransferTime is how long the slowest link that is allowed for takes to carry size bytes.
func TransferTime(size int) time.Duration {
	return time.Duration(size) * (time.Second / slowestLink)
}
