package forward

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"throttled/cluster/internal/clock"
	"throttled/cluster/internal/clock/clocktest"
	"throttled/cluster/internal/logging"
	"throttled/cluster/internal/peer"
	"throttled/cluster/internal/replica"
	"throttled/cluster/internal/timeout"
	"throttled/engine/call"
)

const leaderAddress = "leader@host:1"

// pipeCluster has one leader, which is a function at the far end of a pipe. Without one, dialling fails.
type pipeCluster struct{ leader func(net.Conn) }

func (c pipeCluster) DialLeader(raft.ServerAddress) (net.Conn, error) {
	if c.leader == nil {
		return nil, net.ErrClosed
	}
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		c.leader(far)
	}()
	return near, nil
}

func (pipeCluster) Leader() raft.ServerAddress            { return leaderAddress }
func (pipeCluster) Health(raft.ServerAddress) peer.Health { return peer.Health{} }

func batchOf(t *testing.T, op call.Op, cost int64) *call.Batch {
	b := new(call.Batch)
	clause := b.AddClause(b.Add(op), []byte("key"))
	clause.Limit, clause.Cost = b.NewLimit(), cost
	if err := clause.Limit.SetThrottle(99, 1, 60); err != nil {
		t.Error(err)
	}
	return b
}

// echoingLeader answers each call with its cost as the remaining quota, and refuses those whose cost is odd.
func echoingLeader(conn net.Conn) {
	_ = time.AfterFunc(time.Second, func() { _ = conn.Close() })
	server := Server{Timeouts: new(timeout.Policy), Warnings: logging.NewWarnings(slog.New(slog.DiscardHandler))}
	server.Serve(conn, false, func(b *call.Batch) replica.Decision {
		cost := b.Calls[0].Clauses[0].Cost
		if cost%2 == 1 {
			return replica.Decided(replica.NotApplied)
		}
		b.Calls[0].Remaining = cost
		return replica.Decided(replica.Answered)
	})
}

func TestBatchesThatShareALinkEachGetTheirOwnAnswer(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		client := newClient(echoingLeader)
		for cost := range int64(100) {
			go func() {
				b := batchOf(t, call.OpTake, cost)
				got := client.Forward(leaderAddress, b)
				if cost%2 == 1 && got != replica.NotApplied || cost%2 == 0 && (got != replica.Answered || b.Calls[0].Remaining != cost) {
					t.Errorf("batch %d has outcome %d and the answer %d", cost, got, b.Calls[0].Remaining)
				}
			}()
		}
		time.Sleep(time.Minute)
	})
}

func TestBatchThatWaitsForItsCommitHoldsUpNeitherItsOtherCallsNorOtherBatches(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		slow, quick := batchOf(t, call.OpTake, 1), batchOf(t, call.OpTake, 1)
		client := newClient(func(conn net.Conn) {
			in, results := bufio.NewReader(conn), batchOf(t, call.OpTake, 1)
			for _, kind := range []byte{provisional, byte(replica.Answered)} {
				_, _ = readFrame(in, nil)
				results.Calls[0].Pending = kind == provisional
				_, _ = conn.Write(appendReply(nil, kind, results))
			}
			time.Sleep(time.Second)
			_, _ = conn.Write(appendReply(nil, settled+byte(replica.NotApplied), nil))
		})
		client.turn.Store(0)
		overtaken := false
		slow.BeforeCommit = func() {
			client.turn.Store(0) // The second batch takes the same link.
			overtaken = slow.Calls[0].Pending && client.Forward(leaderAddress, quick) == replica.Answered && clock.Uptime() == 0
		}
		if got := client.Forward(leaderAddress, slow); got != replica.NotApplied || !overtaken {
			t.Errorf("the slow batch has outcome %d, and was overtaken: %v", got, overtaken)
		}
		time.Sleep(time.Minute)
	})
}

func TestOutcomeIsUnknownOnlyForAWriteThatWasSent(t *testing.T) {
	crashes := func(conn net.Conn) { _, _ = readFrame(bufio.NewReader(conn), nil) }
	hangs := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	for name, c := range map[string]struct {
		leader func(net.Conn)
		op     call.Op
		want   replica.Outcome
	}{
		"a write to a leader that is down":  {nil, call.OpTake, replica.NotApplied},
		"a write to a leader that crashes":  {crashes, call.OpTake, replica.Unknown},
		"a write to a leader that hangs":    {hangs, call.OpTake, replica.Unknown},
		"a read from a leader that crashes": {crashes, call.OpPeek, replica.NotApplied},
	} {
		clocktest.Run(t, func(t *testing.T) {
			client := newClient(c.leader)
			got := client.Forward(leaderAddress, batchOf(t, c.op, 1))
			if got != c.want || clock.Uptime() > client.Timeouts.Link()+2*timeout.RetryPause {
				t.Errorf("%s has outcome %d after %v, want %d", name, got, clock.Uptime(), c.want)
			}
		})
	}
}

// newClient also empties the pool of requests, whose channels cannot be used outside the simulation that made them.
func newClient(leader func(net.Conn)) *Client {
	requestPool = sync.Pool{New: requestPool.New}
	return &Client{Cluster: pipeCluster{leader}, Timeouts: new(timeout.Policy)}
}
