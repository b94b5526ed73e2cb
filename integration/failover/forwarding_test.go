//go:build unix

package failover

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"throttled/integration/harness"
)

func TestEveryCommandThroughAFollower(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, other := roles(t, c)
	populate(t, follower)
	wantPopulated(t, other)
	caller := follower.Client(t)
	caller.Expect("FLUSHALL", "OK")
	caller.ExpectArgs([]string{"CL.RULE", "LOAD", "svc:* token-bucket 100 1d ADAPT 40 60\nplan:pro UNLIMITED"}, "OK")
	caller.ExpectArgs([]string{"EVAL", "return redis.call('CL.THROTTLE', KEYS[1], 4, 1, 3600)", "1", "cell"}, "0 5 4 -1 3600")
	for _, step := range [][2]string{
		{"CL.RULE DEL api:abuser TEMPORARY", "1"},
		{"CL.RULE LIST", "plan:pro UNLIMITED svc:* token-bucket 100 1d ADAPT 40 60"},
		{"CL.RULE GET svc:1", "svc:* token-bucket 100 1d ADAPT 40 60"},
		{"CL.RULE GET nobody", "(nil)"},
		{"CL.REPORT svc:* 50", "OK"},
		{"CL.TAKE nobody", "NORULE ..."},
		{"CL.TAKE vip RULE plan:pro", "0 -1 -1 0 0 0"},
		{"CL.TAKE a fixed-window 5 1h COST 2 AND b sliding-log 3 1h COST 2", "0 3 1 0 3600000 1"},
		{"CL.TAKE a fixed-window 5 1h COST 2 AND b sliding-log 3 1h COST 2", "1 3 1 * * 1"},
		{"CL.TAKE a fixed-window 5 1h COST 6", "1 5 3 -1 * 0"},
		{"CL.ADJUST a fixed-window 5 1h BY -1 AGE 0s ID refund", "0 5 4 ..."},
		{"CL.ADJUST a fixed-window 5 1h BY -1 AGE 0s ID refund", "0 5 4 ..."},
		{"CL.TAKE zoned fixed-window 5 year TZ Asia/Shanghai FROM 2020-03-01T00:00:00Z PERCALL COST 9", "0 5 4 ..."},
		{"CL.TAKE cold token-bucket 9 1d WARMUP 1h", "0 * 2 ..."},
		{"CL.TAKE queue leaky-bucket 1 1h", "0 ..."},
		{"CL.TAKE queue leaky-bucket 1 1h RESERVE 2h", "0 ..."},
		{"CL.TAKE queue leaky-bucket 1 1h RESERVE 1h", "1 ..."},
		{"CL.TAKE job concurrency 1 1h LEASE x", "0 1 0 ..."},
		{"CL.RENEW job x", "1"},
		{"CL.RELEASE job x", "1"},
		{"CL.RELEASE job x", "0"},
		{"CL.INSPECT a", "key a ttl_ms * limit:0 fixed-window 5 1h used:0 1 remaining:0 4 reset_ms:0 *"},
		{"CL.TOP DENIED COUNT 1", "* *"},
		{"EXISTS a b nobody", "2"},
		{"TYPE a", "string"},
		{"TTL nobody", "-2"},
		{"PTTL nobody", "-2"},
		{"KEYS z*", "zoned"},
		{"SCAN 0 MATCH z* COUNT 100000", "0 zoned"},
		{"MULTI", "OK"},
		{"UNLINK a b", "QUEUED"},
		{"PING", "QUEUED"},
		{"CL.TAKE a fixed-window 5 1h", "QUEUED"},
		{"EXEC", "2 PONG 0 5 4 0 3600000 0"},
		{"CL.TAKE soon token-bucket 1 100ms", "0 ..."},
		{"CL.TAKE soon token-bucket 1 100ms WAIT 1m", "0 1 0 0 ..."},
		{"FLUSHDB", "OK"},
		{"DBSIZE", "0"},
	} {
		caller.Expect(step[0], step[1])
	}
}

func TestWaiterOnAFollowerOutlastsAHandover(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	_, follower, other := roles(t, c)
	expect(t, other, "CL.TAKE job concurrency 1 1h LEASE first", "0 ...")
	waiter := follower.Client(t)
	harness.Check(t, waiter.Send(strings.Fields("CL.TAKE job concurrency 1 1h LEASE second WAIT 1m")...))
	awaitInfo(t, follower, "blocked_clients", "1")
	makeLeader(t, other)
	expect(t, other, "CL.RELEASE job first", "1")
	waiter.Next("0 1 0 0 ...")
}

func TestOneLimitIsSharedByAllNodes(t *testing.T) {
	t.Parallel()
	c := startThree(t)
	var granted, denied atomic.Int64
	var calling sync.WaitGroup
	for i := range 30 {
		conn := c.Nodes[i%3].Client(t).Conn
		calling.Go(func() {
			switch reply, _ := conn.Do("CL.THROTTLE", "k", "0", "1", "3600"); {
			case reply.Matches("0 1 0 ..."):
				granted.Add(1)
			case reply.Matches("1 1 0 ..."):
				denied.Add(1)
			}
		})
	}
	calling.Wait()
	if granted.Load() != 1 || denied.Load() != 29 {
		t.Errorf("%d were granted and %d denied, want 1 and 29", granted.Load(), denied.Load())
	}
}

// What one node has acknowledged, the very next call on another must see.
func TestNoNodeAnswersFromBehind(t *testing.T) {
	t.Parallel()
	var callers []*harness.Client
	for _, s := range startThree(t).Nodes {
		callers = append(callers, s.Client(t))
	}
	for i := 1; i <= 30; i++ {
		callers[i%3].Expect(fmt.Sprintf("CL.RULE SET k fixed-window %d 1h", 10*i), "OK")
		callers[(i+1)%3].Expect("CL.TAKE k", fmt.Sprintf("0 %d %d ...", 10*i, 9*i))
		callers[(i+2)%3].Expect("CL.PEEK k", fmt.Sprintf("0 %d %d ...", 10*i, 9*i))
	}
}
