package integration

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"throttled/integration/harness"
)

const contenders = 24

// contend has many connections send their calls at once, and counts the grants
// of each.
func contend(t *testing.T, s *harness.Server, callsEach int, command func(connection, call int) string) []int {
	grants := make([]int, contenders)
	var all sync.WaitGroup
	for i := range grants {
		c := s.Client(t)
		commands := make([][]string, callsEach)
		for j := range commands {
			commands[j] = strings.Fields(command(i, j))
		}
		all.Go(func() {
			for batch := range slices.Chunk(commands, 5) {
				replies, err := c.Pipeline(batch...)
				for _, reply := range replies {
					if reply.Matches("0 ...") {
						grants[i]++
					} else if !reply.Matches("1 ...") {
						err = fmt.Errorf("%q: %v", batch[0], reply)
					}
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	return grants
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func TestOneKeyGrantsExactlyItsLimit(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		for command, want := range map[string]int{
			"CL.THROTTLE k 299 1 86400":                  300,
			"CL.TAKE k token-bucket 300 300d":            300,
			"CL.TAKE k leaky-bucket 300 300d":            1,
			"CL.TAKE k fixed-window 300 300d":            300,
			"CL.TAKE k sliding-log 300 300d":             300,
			"CL.TAKE k sliding-window 300 300d":          300,
			"CL.TAKE k sliding-counter 300 300d":         300,
			"CL.TAKE k concurrency 300 1h LEASE UNIQUE":  300,
			"CL.TAKE j sliding-log 300 1h ID UNIQUE":     300,
			"CL.TAKE i sliding-log 1 1h ID always-alike": contenders * 25,
		} {
			grants := contend(t, s, 25, func(i, j int) string { return strings.ReplaceAll(command, "UNIQUE", fmt.Sprint(i, "-", j)) })
			if sum(grants) != want {
				t.Errorf("%s: %d grants, want %d", command, sum(grants), want)
			}
		}
	})
}

// Connections name the same keys in opposite orders, which would deadlock
// locks taken in the order given.
func TestOverlappingANDsAreAllOrNothing(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		const site = "site fixed-window 700 1h"
		team := func(i int) string { return fmt.Sprintf("team:%d sliding-log 150 1h", i%6) }
		user := func(i int) string { return fmt.Sprintf("user:%d token-bucket 50 50d", i) }
		grants := contend(t, s, 100, func(i, j int) string {
			clauses := []string{site, team(i), user(i)}
			if (i+j)%2 == 0 {
				slices.Reverse(clauses)
			}
			return "CL.TAKE " + strings.Join(clauses, " AND ")
		})
		if sum(grants) != 700 {
			t.Errorf("%d grants, want the site's 700", sum(grants))
		}
		c := s.Client(t)
		for i, n := range grants {
			c.Expect("CL.PEEK "+user(i), fmt.Sprintf("* 50 %d ...", 50-n))
		}
		for i := range 6 {
			c.Expect("CL.PEEK "+team(i), fmt.Sprintf("* 150 %d ...", 150-grants[i]-grants[i+6]-grants[i+12]-grants[i+18]))
		}
	})
}

// Each transaction charges two keys, so none may ever see them differ.
func TestTransactionsAreIsolated(t *testing.T) {
	t.Parallel()
	inBothModes(t, harness.Config{}, func(t *testing.T, s *harness.Server) {
		take := func(key string) []string { return []string{"CL.TAKE", key, "fixed-window", "10000", "1h"} }
		var torn atomic.Int64
		var all sync.WaitGroup
		for i := range contenders {
			c := s.Client(t)
			keys := []string{"left", "right"}
			all.Go(func() {
				for range 40 {
					replies, err := c.Pipeline([]string{"MULTI"}, take(keys[i%2]), []string{"PING"}, take(keys[1-i%2]), []string{"EXEC"})
					if err != nil || len(replies[4].Elems) != 3 {
						t.Errorf("%v, %v", replies, err)
						return
					}
					if exec := replies[4].Elems; !exec[2].Matches(strings.Join(exec[0].Strings()[:3], " ") + " ...") {
						torn.Add(1)
					}
				}
			})
		}
		all.Wait()
		if torn.Load() > 0 {
			t.Errorf("%d transactions saw half of another", torn.Load())
		}
		s.Client(t).ExpectArgs(take("left"), fmt.Sprintf("0 10000 %d ...", 10000-contenders*40-1))
	})
}
