//go:build unix

package failover

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"throttled/engine"
	"throttled/integration/harness"
	"throttled/persistence"
)

// populate leaves state of every kind, none of which ends within the hour but the ID that holds no lease.
func populate(t *testing.T, s *harness.Server) {
	t.Helper()
	c := s.Client(t)
	c.Expect("CL.THROTTLE cell 9 1 86400 3", "0 10 7 ...")
	for _, algorithm := range []string{"token-bucket", "fixed-window", "sliding-window", "sliding-counter"} {
		c.Expect("CL.TAKE "+algorithm+" "+algorithm+" 10 3000d COST 3", "0 10 7 ...")
	}
	c.Expect("CL.TAKE leaky leaky-bucket 1 1d QUEUE 10 COST 3", "0 10 7 ...")
	for range 20 { // more than are stored with the key
		c.Expect("CL.TAKE log sliding-log 27 1d", "0 ...")
	}
	c.Expect("CL.TAKE slots concurrency 2 1d LEASE a ID first", "0 2 1 ...")
	c.Expect("CL.TAKE locked fixed-window 1 1d PENALTY 1d COST 2", "1 ...")
	c.Expect("CL.TAKE deleted fixed-window 1 1d", "0 ...")
	c.Expect("DEL deleted", "1")
	c.Expect("CL.RULE SET api:* token-bucket 10 100d", "OK")
	c.Expect("CL.RULE SET api:* fixed-window 1 1d SHADOW", "OK")
	c.Expect("CL.RULE SET api:abuser BLOCK FOR 1d", "OK")
	c.Expect("CL.TAKE api:1 COST 3 ID once", "0 10 7 ...")
}

// wantPopulated checks, without changing it, for what populate left.
func wantPopulated(t *testing.T, s *harness.Server) {
	t.Helper()
	c := s.Client(t)
	c.Expect("CL.THROTTLE cell 9 1 86400 0", "0 10 7 ...")
	for _, algorithm := range []string{"token-bucket", "fixed-window", "sliding-window", "sliding-counter"} {
		c.Expect("CL.PEEK "+algorithm+" "+algorithm+" 10 3000d", "0 10 7 ...")
	}
	c.Expect("CL.PEEK leaky leaky-bucket 1 1d QUEUE 10", "1 10 7 ...")
	c.Expect("CL.PEEK log sliding-log 27 1d", "0 27 7 ...")
	c.Expect("CL.TAKE slots concurrency 2 1d LEASE a ID first", "0 2 1 ...")
	c.Expect("CL.TAKE slots concurrency 3 1d LEASE b ID first", "ERR ...")
	c.Expect("CL.PEEK locked fixed-window 1 1d", "1 1 0 ...")
	c.Expect("EXISTS deleted", "0")
	c.Expect("CL.PEEK api:1", "0 10 7 ...")
	c.Expect("CL.PEEK api:abuser", "1 0 0 ...")
	wantText(t, c.Call("CL.RULE", "LIST").String(), "api:* fixed-window 1 1d SHADOW")
}

// wantIdentical compares the backups of nodes on which writes have stopped, record by record.
func wantIdentical(t *testing.T, nodes ...*harness.Server) {
	t.Helper()
	var backups []string
	for _, s := range nodes {
		backups = append(backups, backUp(t, s))
	}
	now := time.Now().Add(time.Second) // each node sweeps what has expired in its own time
	first := contents(t, backups[0], now)
	if len(first) == 0 {
		t.Fatal("there is no state to compare")
	}
	for i, backup := range backups[1:] {
		other := contents(t, backup, now)
		if missing, extra := without(first, other), without(other, first); len(missing)+len(extra) > 0 {
			t.Errorf("beside %s, %s lacks %.1000s and has %.1000s", nodes[0].Addr, nodes[i+1].Addr, fmt.Sprint(missing), fmt.Sprint(extra))
		}
	}
}

func without(lines, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		_, found := slices.BinarySearch(sorted, line)
		return found
	})
}

// contents lists a backup's rules and live records, read as docs/formats.md describes them.
func contents(t *testing.T, backup string, now time.Time) (lines []string) {
	t.Helper()
	e := engine.New(engine.Options{})
	defer e.Close()
	_, err := persistence.ReadSnapshot(bytes.NewReader(readFile(t, backup)), e.Apply)
	harness.Check(t, err)
	var dump []byte
	for step := range engine.Shards {
		dump = e.Dump(step, dump)
	}
	for _, rule := range e.Rules() {
		lines = append(lines, rule.String())
	}
	for len(dump) > 0 {
		if dump[0] != 'K' && dump[0] != 'P' {
			length, size := binary.Uvarint(dump[1:])
			dump = dump[1+size+int(length):]
			continue
		}
		end := 13 + int(binary.LittleEndian.Uint16(dump[1:])) + int(binary.LittleEndian.Uint16(dump[3:]))
		if int64(binary.LittleEndian.Uint64(dump[5:])) > now.UnixNano() {
			lines = append(lines, fmt.Sprintf("%q", dump[:end]))
		}
		dump = dump[end:]
	}
	slices.Sort(lines)
	return lines
}
