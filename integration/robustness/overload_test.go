//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"throttled/integration/harness"
	"throttled/integration/robustness/model"
	"throttled/integration/robustness/network"
	"throttled/integration/robustness/rig"
)

// overload is three nodes with ordinary clients on each. When the test ends the
// cluster must recover by itself, and those clients' keys must be exact.
type overload struct {
	*rig.Rig
	t                 *testing.T
	witnesses         *load
	leading, follower *rig.Machine
}

func startOverload(t *testing.T, args ...string) overload {
	t.Parallel()
	r, err := rig.Start(rig.Options{Size: 3, Config: harness.Config{Args: args}})
	t.Cleanup(r.Close)
	harness.Check(t, err)
	harness.Adopt(t, r.Servers()...)
	leader, err := r.Leader()
	harness.Check(t, err)
	o := overload{r, t, startLoad(r, 1, plainLedgers, 0), leader, r.Others(leader)[0]}
	t.Cleanup(func() {
		err := r.AwaitHealth()
		o.witnesses.stop()
		harness.Check(t, errors.Join(err, rig.Each(r.Machines, o.witnesses.audit), o.witnesses.judge(&totals{})))
	})
	o.wantWitnessesServed()
	return o
}

func (o overload) wantWitnessesServed() {
	o.t.Helper()
	target := o.witnesses.answered() + 5*writers
	harness.Eventually(o.t, func() error {
		if o.witnesses.answered() < target {
			return errors.New("ordinary clients are not served")
		}
		return nil
	})
}

func (o overload) usage(m *rig.Machine) usage {
	o.t.Helper()
	u, err := measure(m.Server)
	harness.Check(o.t, err)
	return u
}

// wantWithin checks each resource that most has a bound for.
func (o overload) wantWithin(m *rig.Machine, most usage) {
	o.t.Helper()
	u := o.usage(m)
	o.t.Logf("%v: %v", m, u)
	harness.Check(o.t, u.within(most))
}

func (u usage) within(most usage) (err error) {
	for i, kind := range resourceKinds {
		if most[i] != 0 && u[i] > most[i] {
			err = errors.Join(err, fmt.Errorf("%d %s, want at most %d", u[i]/kind.unit, kind.name, most[i]/kind.unit))
		}
	}
	return err
}

func (o overload) wantClientsGone(m *rig.Machine, before usage) {
	o.t.Helper()
	const spare = 30 // the links between nodes come and go
	harness.Eventually(o.t, func() error {
		return o.usage(m).within(usage{goroutines: before[goroutines] + spare, descriptors: before[descriptors] + spare})
	})
}

// tally sorts the replies to takes.
type tally struct{ granted, denied, refused, inDoubt, noMemory int }

func (y *tally) add(t *testing.T, replies ...harness.Reply) {
	t.Helper()
	for _, reply := range replies {
		switch result := (model.Result{Reply: reply}); {
		case result.Refused():
			y.refused++
		case result.InDoubt():
			y.inDoubt++
		case reply.IsError("OOM"):
			y.noMemory++
		case reply.Matches("0 ..."):
			y.granted++
		case reply.Matches("1 ..."):
			y.denied++
		default:
			t.Fatalf("a take answered %v", reply)
		}
	}
}

// callRange pipelines a command for each number, which goes in place of its verb.
func callRange(t *testing.T, c *harness.Client, format string, from, count int) []harness.Reply {
	t.Helper()
	commands := make([][]string, count)
	for i := range commands {
		commands[i] = strings.Fields(fmt.Sprintf(format, from+i))
	}
	replies, err := c.Pipeline(commands...)
	harness.Check(t, err)
	return replies
}

func TestTenThousandClientsShareOneQuotaExactly(t *testing.T) {
	const clients, quota = 10_000, 15_000
	var limit syscall.Rlimit
	harness.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	if limit.Cur < clients+1000 {
		harness.Missing(t, "the limit on open files is too low")
	}
	o := startOverload(t, "--max-clients", strconv.Itoa(clients+100))
	before := o.usage(o.follower)
	crowd := make([]*harness.Client, clients)
	for i := range crowd {
		crowd[i] = o.follower.Client(t)
	}
	var got tally
	for wave := 0; got.denied == 0; wave++ {
		if wave == 10 {
			t.Fatalf("the quota is not used up: %+v", got)
		}
		for _, c := range crowd {
			harness.Check(t, c.Send("CL.TAKE", "shared", "fixed-window", strconv.Itoa(quota), "365d"))
		}
		for _, c := range crowd {
			got.add(t, c.Next("..."))
		}
	}
	if got.granted > quota || got.granted+got.inDoubt < quota || got.noMemory > 0 {
		t.Errorf("of a quota of %d: %+v", quota, got)
	}
	o.wantWitnessesServed()
	o.wantWithin(o.follower, usage{residentBytes: clients * 64 << 10})
	for _, c := range crowd {
		c.Close()
	}
	o.wantClientsGone(o.follower, before)
}

func TestFloodOfNewKeysStopsAtTheMemoryCap(t *testing.T) {
	const memoryCap, keySize, batch = 16 * mebibyte, 1000, 200
	o := startOverload(t, "--max-memory", strconv.Itoa(memoryCap))
	key := strings.Repeat("k", keySize) + "%d"
	c := o.follower.Client(t)
	var got tally
	sent := 0
	flood := func(untilRefused int) {
		for ; got.noMemory < untilRefused; sent += batch {
			if got.granted*keySize > memoryCap || got.denied > 0 || sent*keySize > 20*memoryCap {
				t.Fatalf("with a cap of %d bytes, and keys of %d: %+v", memoryCap, keySize, got)
			}
			got.add(t, callRange(t, c, "CL.TAKE "+key+" fixed-window 1 365d", sent, batch)...)
		}
	}
	flood(batch)
	full := o.usage(o.leading)
	flood(memoryCap / keySize)
	harness.Check(t, o.follower.Lead()) // the cap binds the next leader too
	flood(2 * memoryCap / keySize)
	o.wantWitnessesServed()
	for _, m := range o.Machines {
		o.wantWithin(m, usage{tableBytes: memoryCap + memoryCap/8, residentBytes: 10 * memoryCap, diskBytes: full[diskBytes] + 2*memoryCap})
	}

	// No key has been evicted, and each that goes makes room.
	deleted := 0
	for from := 0; from < sent; from += batch {
		for _, reply := range callRange(t, c, "DEL "+key, from, batch) {
			harness.Check(t, reply.Err())
			deleted += int(reply.Int)
		}
	}
	if deleted < got.granted || deleted > got.granted+got.inDoubt {
		t.Errorf("%d keys were there after %+v", deleted, got)
	}
	harness.Eventually(t, func() error { return callRange(t, c, "CL.TAKE "+key+" fixed-window 1 365d", sent, 1)[0].Err() })
}

func TestClientsThatNeverReadAreHeldBack(t *testing.T) {
	const clients, mostEach = 16, 96 * mebibyte
	o := startOverload(t)
	before := o.usage(o.follower)
	wire := harness.AppendCommand(nil, "CL.PEEK", "deaf", "token-bucket", "1", "1s")
	for range 16 {
		wire = harness.AppendCommand(wire, "ECHO", strings.Repeat("x", 16<<10))
	}
	var deaf []*harness.Client
	var sending sync.WaitGroup
	var total atomic.Int64
	for range clients {
		c := o.follower.Client(t)
		c.Timeout, deaf = 2*time.Second, append(deaf, c)
		sending.Go(func() {
			for sent := 0; sent < mostEach; sent += len(wire) {
				if _, err := c.Write(wire); errors.Is(err, os.ErrDeadlineExceeded) {
					return
				} else if err != nil {
					t.Error(err)
					return
				}
				total.Add(int64(len(wire)))
			}
			t.Errorf("the server took %d bytes from a client that reads nothing", mostEach)
		})
	}
	sending.Wait()
	t.Logf("%d MiB were sent", total.Load()/mebibyte)
	o.wantWitnessesServed()
	o.wantWithin(o.follower, usage{residentBytes: 384 * mebibyte})
	for _, c := range deaf {
		c.Close()
	}
	o.wantClientsGone(o.follower, before)
}

func TestSlowFollowerHoldsNothingUp(t *testing.T) {
	const keySize, keys, written = 15 << 10, 24, 256 * mebibyte
	o := startOverload(t)
	// Under 2 MiB a second reach it, which is enough to stay in touch.
	o.SetLinks([]*rig.Machine{o.leading}, []*rig.Machine{o.follower}, network.Condition{Latency: 20 * time.Millisecond, BytesPerSecond: 3 * mebibyte / 2})
	crowd := make([]*harness.Client, keys)
	for i := range crowd {
		crowd[i] = o.leading.Client(t)
	}
	var got tally
	var peak usage
	var lag int64
	for pass := range written / (keySize * keys) {
		for i, c := range crowd {
			harness.Check(t, c.Send("CL.TAKE", strings.Repeat("k", keySize)+strconv.Itoa(i), "fixed-window", "1000000", "365d"))
		}
		for _, c := range crowd {
			got.add(t, c.Next("..."))
		}
		if pass%32 == 0 {
			peak.raise(o.usage(o.leading))
			lag = max(lag, o.leading.Number("raft_lag"))
		}
	}
	t.Logf("%+v; the follower was %d entries behind; the leader's peaks:\n%v", got, lag, peak)
	if lag < rig.PastTheLog || got.granted*keySize < written*9/10 {
		t.Error("the follower kept up, or the leader did not")
	}
	harness.Check(t, peak.within(usage{residentBytes: written * 3 / 4, diskBytes: written * 7 / 8}))
	o.wantWitnessesServed()
	o.Network.Heal()
}
