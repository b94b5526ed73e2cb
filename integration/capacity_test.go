package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"throttled/integration/harness"
)

func TestMemoryCapRefusesNewKeysAndEvictsNone(t *testing.T) {
	t.Parallel()
	const capBytes, batch = 16 << 20, 500
	prefix := strings.Repeat("k", 400)
	inBothModes(t, harness.Config{Args: []string{"--max-memory", strconv.Itoa(capBytes)}}, func(t *testing.T, s *harness.Server) {
		c := s.Client(t)
		c.Expect("CL.TAKE old token-bucket 100 100h", "0 100 99 ...")
		granted, refused := 0, 0
		for sent := 0; refused < 4*batch; sent += batch {
			if granted*len(prefix) > 2*capBytes {
				t.Fatalf("%d keys of %d bytes fitted in %d", granted, len(prefix), capBytes)
			}
			for _, reply := range throttleKeys(t, c, prefix, sent, batch) {
				if reply.IsError("OOM") {
					refused++
				} else {
					harness.Check(t, reply.Err())
					granted++
				}
			}
		}
		if granted*len(prefix) < capBytes/4 {
			t.Errorf("only %d keys of %d bytes fitted in %d", granted, len(prefix), capBytes)
		}
		c.Expect("DBSIZE", strconv.Itoa(granted+1))
		for _, reply := range throttleKeys(t, c, prefix, 0, batch) {
			if !reply.Matches("0 5 3 ...") {
				t.Fatalf("a key from before the cap gives %v", reply)
			}
		}

		// A clause that does not fit leaves the others uncharged.
		large := strings.Repeat("n", 16<<10)
		c.Expect("CL.TAKE old token-bucket 100 100h AND "+large+" token-bucket 1 1h", "OOM ...")
		c.Expect("CL.TAKE old token-bucket 100 100h", "0 100 98 ...")
		c.Expect("CL.PEEK "+large+" token-bucket 1 1h", "0 1 1 ...")
		c.Expect("FLUSHALL", "OK")
		waitForReply(t, c, "CL.TAKE "+large+" token-bucket 1 1h", "0 1 0 ...")
	})
}

func TestMaxClients(t *testing.T) {
	t.Parallel()
	s := harness.InMemory(t, "--max-clients", "3")
	first := s.Client(t)
	waitForInfo(t, first, "connected_clients", 1)
	second, third := s.Client(t), s.Client(t)
	second.Expect("PING", "PONG")
	third.Expect("PING", "PONG")

	fourth := s.Client(t)
	fourth.Next("ERR max number of clients ...")
	wantClosed(t, fourth)

	third.Close()
	harness.Eventually(t, func() error {
		if reply, err := s.Do("PING"); err != nil || !reply.Matches("PONG") {
			return fmt.Errorf("the freed place gives %v, %w", reply, err)
		}
		return nil
	})
}
