//go:build linux

package main

import (
	"fmt"
	"strconv"

	"throttled/integration/bench/load"
)

const take = "CL.TAKE " + usualKey + " "

// algorithms has each limit twice: with numbers that keep a million keys alive,
// and with numbers that grant every call on one.
var algorithms = []struct{ name, spread, hot string }{
	{"token-bucket", "token-bucket 1000 1d", "token-bucket 1000000000 1d"},
	{"token-bucket, WARMUP", "token-bucket 1000 1d WARMUP 1h", "token-bucket 3000000000 1d WARMUP 1h"},
	{"token-bucket, PENALTY", "token-bucket 1000 1d PENALTY 1m", "token-bucket 1000000000 1d PENALTY 1m"},
	{"leaky-bucket, RESERVE", "leaky-bucket 1000 1d RESERVE 24h", "leaky-bucket 1000000000 1d RESERVE 24h"},
	{"fixed-window", "fixed-window 1000 1d", "fixed-window 1000000000 1d"},
	{"fixed-window, calendar", "fixed-window 1000 month TZ Europe/Paris", "fixed-window 1000000000 month TZ Europe/Paris"},
	{"sliding-log", "sliding-log 1000 1h", "sliding-log 1000000 50ms"},
	{"sliding-window", "sliding-window 1000 1h", "sliding-window 1000000000 1h"},
	{"sliding-counter", "sliding-counter 1000 1h", "sliding-counter 1000000000 1h"},
	{"concurrency, renewing", "concurrency 10 1h LEASE worker", "concurrency 10 1h LEASE worker"},
}

func algorithmsSuite(b *bench) {
	rows := []comparison{usual("CL.THROTTLE, a million keys").want(2.5, 4), hot("CL.THROTTLE, one key").want(2, 4)}
	add := func(name, spread, onOne, extra string, floor, goal float64) {
		rows = append(rows,
			usual(name+", a million keys").instead(take+spread, take+spread+extra).want(floor, goal),
			hot(name+", one key").instead(take+onOne, take+onOne+extra).want(floor, goal))
	}
	for _, a := range algorithms {
		add(a.name, a.spread, a.hot, "", 2, 4)
	}
	rows = append(rows, longLogs().want(2, 4), fiveLeases().want(2, 4))
	bucket := algorithms[0]
	const and = " AND user:0000" + load.OtherKey + " fixed-window 1000000000 1d"
	add("AND of two limits", bucket.spread, bucket.hot, and, 0, 0)
	add("token-bucket, ID", bucket.spread, bucket.hot, " ID request:"+load.Serial, 2, 4)
	b.compare("Algorithms, in memory and piped", "INCREX", rows...)

	// Redis too needs a record for each call to know a retry.
	withID := rows[len(rows)-2:]
	for i, l := range []limit{everyday, vast} {
		withID[i].base.Script = script(l.increx(usualKey), "SET "+usualKey+":request:"+load.Serial+" granted NX EX 60")
		withID[i].base.liveKeys, withID[i].floor, withID[i].goal = 0, 0, 0
	}
	b.compare("With ID, in memory and piped", "INCREX and SET NX EX, as one call", withID...)

	b.compare("A large state, in memory and piped", "the same with 100",
		bySize("log of a million, a grant and its refund", million, logRefunding),
		bySize("log of a million, a denial", million, logDenying),
		bySize("100,000 leases, renewing one", 100_000, leasesRenewing),
		bySize("100,000 leases, taking and releasing one", 100_000, leasesTurning))
}

// longLogs has few enough keys that each soon has a tree.
func longLogs() comparison {
	const call = take + "sliding-log 100000 1h"
	return versusRedis("sliding-log, 10,000 keys of hundreds", vast, usualKey, 10_000).instead(call, call)
}

// fiveLeases has more on each key than it keeps with it. All have been renewed once, and one is renewed again.
func fiveLeases() comparison {
	var takes []string
	for i := range 10 {
		takes = append(takes, fmt.Sprintf("%sconcurrency 10 1h LEASE %036d", take, i%5))
	}
	c := usual("concurrency, a million keys of five leases")
	c.ours.fill.Script, c.ours.Script = script(takes...), script(takes[4])
	return c
}

func bySize(name string, large int, of func(n int) trial) comparison {
	return comparison{name: name, ours: of(large), base: of(100)}
}

// holding creates one key with n calls, unpiped so that each has its own time.
func holding(create string, n int) trial {
	t := calling(create, n)
	t.fill.Connections, t.fill.Depth, t.liveKeys = 50, 1, 1
	return t
}

// logRefunding gives each unit back, so that the log keeps its size.
func logRefunding(n int) trial {
	const log = " large sliding-log 1000000 1h"
	t := holding("CL.TAKE"+log, min(n, million-1000))
	t.Script = script("CL.TAKE"+log, "CL.ADJUST"+log+" BY -1")
	return t
}

// logDenying asks for half of a full log, so the wait lies in its middle.
func logDenying(n int) trial {
	call := fmt.Sprintf("CL.TAKE large sliding-log %d 1h", n)
	t := holding(call, n)
	t.Script, t.outcome = script(call+" COST "+strconv.Itoa(n/2)), allDenied
	return t
}

const takeLease = "CL.TAKE large concurrency 1000000 1h LEASE "

func leasesRenewing(n int) trial { return holding(takeLease+"old:"+load.Key, n) }

func leasesTurning(n int) trial {
	t := leasesRenewing(n)
	t.Script = script(takeLease+"new:"+load.Serial, "CL.RELEASE large new:"+load.Serial)
	return t
}
