package cluster

import (
	"sync/atomic"
	"time"
)

const (
	// DefaultElectionTimeout is long enough that two busy cores cause no
	// election. A dead leader is noticed after one to three of them.
	DefaultElectionTimeout = 350 * time.Millisecond
	// MaxElectionTimeout is the longest that an operator may choose.
	MaxElectionTimeout = 30 * time.Second

	// An election waits for four round trips if the candidate has to connect
	// first. It also waits for four writes in a row: the term and the vote, on
	// the candidate and then on a voter. The fifth write is a reserve.
	electionRoundTrips = 4
	electionWrites     = 5
	// includedDelay is how much of that the default time-out already allows for.
	includedDelay = 100 * time.Millisecond
	// maxMeasuredDelay bounds what measurements add. Slower hosts need the flag.
	maxMeasuredDelay = 4 * time.Second
	// timeoutStep keeps the time-outs from changing with every measurement.
	timeoutStep = 50 * time.Millisecond

	// slowestLink is the rate, in bytes a second, that a wait for a large message allows for.
	slowestLink = 1 << 20
)

// measurements are what the time-outs adapt to.
type measurements struct {
	// roundTrip is that to the farthest member, and leaderRoundTrip that to the leader.
	roundTrip, leaderRoundTrip time.Duration
	// write is how long the slowest member takes to make a small write durable.
	write time.Duration
}

// timeouts has every wait between nodes that depends on their distance or their
// disks. The zero value has the time-outs of quick hosts. It is safe for concurrent use.
type timeouts struct {
	// configured is how much longer than the default the operator wants the election time-out.
	configured time.Duration
	// measured is what slow links and disks add to an election, and leaderDistance what they add to a heartbeat.
	measured, leaderDistance atomic.Int64
}

// adapt follows the measurements, and reports whether any time-out has changed.
func (t *timeouts) adapt(m measurements) (changed bool) {
	delay := electionRoundTrips*m.roundTrip + electionWrites*m.write - includedDelay
	measured := min(max(delay, 0), maxMeasuredDelay).Truncate(timeoutStep)
	distance := min(m.leaderRoundTrip, measured).Truncate(timeoutStep)
	oldMeasured, oldDistance := t.measured.Swap(int64(measured)), t.leaderDistance.Swap(int64(distance))
	return oldMeasured != int64(measured) || oldDistance != int64(distance)
}

// extra is how much longer than on quick hosts an election may take.
func (t *timeouts) extra() time.Duration { return max(t.configured, time.Duration(t.measured.Load())) }

// leaderLease is how long Raft lets a leader go without answers from a majority. It cannot change while Raft runs.
func (t *timeouts) leaderLease() time.Duration { return DefaultElectionTimeout + t.configured }

// heartbeat is how long a follower waits for its leader. Disks do not count,
// because a leader sends heartbeats while it writes. A far or slow member
// therefore does not delay the failover of the others.
func (t *timeouts) heartbeat() time.Duration {
	return DefaultElectionTimeout + max(t.configured, time.Duration(t.leaderDistance.Load()))
}

// election is how long a candidate waits for votes, and how long Raft gives a transfer.
func (t *timeouts) election() time.Duration { return DefaultElectionTimeout + t.extra() }

// call is how long a batch waits for a leader, or for the commit of a small entry. It covers a
// failover: the flag delays the start of the election, and slow hosts each of its steps.
func (t *timeouts) call() time.Duration {
	return 2*time.Second + 4*(t.configured+time.Duration(t.measured.Load()))
}

// headStart is how long a candidate with a pre-vote needs to store its own vote and ask for this node's.
func (t *timeouts) headStart() time.Duration { return time.Duration(t.measured.Load()) * 2 / 3 }

// link is how long a follower waits for the leader's answer. It lets the leader's own time-out speak first.
func (t *timeouts) link() time.Duration { return t.call() + 200*time.Millisecond + t.extra() }

// deposed is how long an old leader has to answer once there is a new one.
func (t *timeouts) deposed() time.Duration { return 300*time.Millisecond + t.extra() }

// dial is how long it may take to connect to a peer, and then again to be greeted.
func (t *timeouts) dial() time.Duration { return time.Second + t.extra() }

// request covers a change of members, or a handover.
func (t *timeouts) request() time.Duration { return 3 * t.call() }

// stall is how long a connection between peers may make no progress.
func (t *timeouts) stall() time.Duration { return 3*time.Second + t.extra() }

// idle is how long an incoming connection may be silent. The leader's never are.
func (t *timeouts) idle() time.Duration { return 2 * t.stall() }

// sighting is how long a peer's last answer counts for.
func (t *timeouts) sighting() time.Duration { return 5*pollInterval + t.extra() }

// signOfLife is how long after a peer's last answer a late heartbeat is put down to its being busy.
func (t *timeouts) signOfLife() time.Duration { return 3*pollInterval + t.extra() }

// lag is how far behind the leader a member may be and still count as keeping up.
func (t *timeouts) lag() time.Duration { return time.Second + t.extra() }

// successor is how long a leader that hands over waits for a voter to have its log.
func (t *timeouts) successor() time.Duration { return 600*time.Millisecond + t.extra() }

// hungDisk is how long a leader's write may take before it makes way for another node.
func (t *timeouts) hungDisk() time.Duration { return time.Second + t.extra() }

// forRaft returns the time-outs for Raft's configuration. They are a millisecond
// too long, so that a sole voter can shorten one: see leadAlone.
func (t *timeouts) forRaft() (heartbeat, election time.Duration) {
	return t.heartbeat() + time.Millisecond, t.election() + time.Millisecond
}

// transferTime is how long the slowest link that is allowed for takes to carry size bytes.
func transferTime(size int) time.Duration {
	return time.Duration(size) * (time.Second / slowestLink)
}
