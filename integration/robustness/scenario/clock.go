//go:build linux

package scenario

import (
	"time"

	"throttled/integration/robustness/rig"
	"throttled/internal/fault/script"
)

func init() {
	register("fast-monotonic-clock", "what a follower's 4% fast clock gained is not counted when it leads", fastMonotonicClock)
}

func fastMonotonicClock(s *stage) {
	const drift, period, following, tolerance = 0.04, 52 * time.Second, 47 * time.Second, 100 * time.Millisecond
	r, leader := s.start(rig.Options{Size: 3})
	fast := r.Others(leader)[0]
	s.must(fast.Instruct(func(s *script.Script) { s.Drift = drift }))
	granted := func() bool {
		return s.do(fast, "CL.TAKE", "rare", "sliding-log", "1", period.String()).Matches("0 ...")
	}
	first := time.Now()
	s.expect(granted(), "the one call that the limit allows in %v is granted", period)
	s.sleep(following)
	promoted := time.Now()
	s.must(fast.Lead())
	for !granted() && time.Since(first) < period+time.Second {
		s.sleep(5 * time.Millisecond)
	}
	waited, led := time.Since(first), time.Since(promoted)
	earliest := period - time.Duration(drift*float64(led)) - tolerance
	s.expect(waited >= earliest, "the next is granted after %.2f s, of which the fast node led for %.2f s (at least %.2f s)",
		waited.Seconds(), led.Seconds(), earliest.Seconds())
	s.expectWithin("nor is it late", waited, period+5*tolerance)
}
