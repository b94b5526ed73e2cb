package engine_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"throttled/engine/call"
	"throttled/engine/limit"
)

const callCost = 10

// adaptedService is a service behind a rule with ADAPT. It is offered 2,500
// units a second, and two instances report its load.
type adaptedService struct {
	*node
	capacity float64
	// delay is how many seconds late the reports are.
	delay int
	// admitted is the units that got through in each second so far.
	admitted []int64
}

// run returns the load in each of the next seconds.
func (s *adaptedService) run(seconds int) (loads []float64) {
	const interval = 4 * ms
	loadIn := func(second int) float64 { return min(100, 100*float64(s.admitted[max(0, second)])/s.capacity) }
	// Leases are left to run out, so each is a job that takes a second.
	var batch call.Batch
	for range seconds {
		var admitted int64
		for end := s.now + second; s.now < end; s.now += interval {
			batch.Reset()
			made := batch.Add(call.OpTake)
			made.Mode, made.Within = call.Reserve, 20*ms
			clause := batch.AddClause(made, []byte("service"))
			clause.Cost, clause.Lease = callCost, strconv.AppendInt(nil, s.now, 36)
			s.node.run(&batch)
			if made.Err != nil {
				s.t.Fatal(made.Err)
			}
			if !made.Limited {
				admitted += callCost
			}
		}
		s.admitted = append(s.admitted, admitted)
		latest := len(s.admitted) - 1
		loads = append(loads, loadIn(latest))
		s.expect("OK", "REPORT service %.2f", loadIn(latest-s.delay)/2)
		s.expect("OK", "REPORT service %.2f", loadIn(latest-s.delay))
	}
	return loads
}

func TestAdaptSettlesBehindEveryAlgorithm(t *testing.T) {
	t.Parallel()
	eachOf(t, algorithms, func(t *testing.T, algorithm string) {
		for _, c := range []struct {
			low, high, capacity float64
			delay               int
		}{
			{60, 85, 600, 0}, {60, 85, 600, 4}, {60, 85, 600, 10}, {60, 85, 350, 7}, {70, 75, 1000, 10}, {80, 84, 1900, 2},
		} {
			s := adaptedService{node: newNode(t), capacity: c.capacity, delay: c.delay}
			s.expect("OK", "SET service %s 2000 1s ADAPT %v %v", algorithm, c.low, c.high)
			if loads := s.run(90); loads[0] <= c.high {
				t.Fatalf("%+v: the service starts at a load of %.0f", c, loads[0])
			}
			loads := s.run(44)
			slices.Sort(loads)
			least := loads[0]
			most := loads[len(loads)-1]
			if algorithm == "sliding-window" {
				// It frees units up to a slice late, so even at a fixed count many seconds fall short.
				least = most
			}
			if oneCall := 100 * callCost / c.capacity; least < c.low-oneCall || most > c.high+oneCall {
				t.Errorf("%+v: the load runs from %.1f to %.1f; admitted %d", c, least, most, s.admitted)
			}
			s.capacity = 10_000
			s.run(65)
			s.expect("... | scale=1...", "INSPECT service")
		}
	})
}

func TestAdaptStopsAtATenthAndAtOne(t *testing.T) {
	t.Parallel()
	for count, want := range map[int64]int64{0: 0, 1: 1, 5: 1, 15: 2, 1000: 100, limit.MaxCount: limit.MaxCount / 10} {
		n := newNode(t)
		n.expect("OK", "SET k token-bucket %d 1s ADAPT 10 20", count)
		for range 30 {
			n.now += second
			n.expect("OK", "REPORT k 100")
		}
		expectBetween(t, fmt.Sprint("the least of ", count), n.decide("PEEK k").Limit, want, want)
		// From there, silence brings it all the way back, and the record of the scale goes only then.
		last := want
		for range 50 {
			n.now += second
			n.sweep()
			limit := n.decide("PEEK k").Limit
			expectBetween(t, "a step back up", limit, last, last+last/5+2)
			last = limit
		}
		if last != count || n.Memory() != 0 {
			t.Fatalf("a count of %d came back to %d, with %d bytes in use", count, last, n.Memory())
		}
	}
}

func TestAdaptRelievesAFullServiceWhateverTheBand(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	n.expect("OK", "SET k token-bucket 1000 1s ADAPT 60 100")
	n.expect("OK", "REPORT k 100")
	n.expect("0 800 ...", "PEEK k")
}
