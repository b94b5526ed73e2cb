// Package feedback is the controller behind ADAPT. It turns the loads that a
// service reports into a scale for the service's limits. It is a pure function
// of reports and times, and knows nothing of rules or of the store.
//
// A report can describe the service as it was 10 s ago. A controller that
// steps on every report therefore keeps going after it has done enough, and
// swings for ever. This one takes a step, waits until reports must reflect it,
// observes the load for a few seconds, and then aims at the middle of the band.
// Only a service that is saturated is not made to wait: its load does not say
// how far off the scale is, and shedding too much is the lesser harm.
package feedback

import (
	"math"
	"slices"
	"time"
)

const (
	// FullScale leaves a limit as it was set. Scales are in billionths.
	FullScale = 1_000_000_000
	// LeastScale is the lowest that a scale goes.
	LeastScale = FullScale / 10
	// FullLoad is the highest load. Loads are in hundredths of a percent.
	FullLoad = 100_00
	// Lifetime is how long after its last report a Controller equals a new one.
	Lifetime = silence + climbTime
)

const (
	second = int64(time.Second)
	// deadTime is how long a step takes to show: a report may be 10 s late, and covers a second.
	deadTime = 11 * second
	// shortObservation is how long reports are collected before a step.
	shortObservation = 4 * second
	// observedSeconds is the length of a long observation. A sliding window of a
	// second admits in a pattern that repeats after 11 s, and this covers it all.
	observedSeconds = 12
	// shedInterval is the time between the cuts for a saturated service.
	shedInterval = 2 * second
	// silence is how long a scale goes without a report before it climbs back.
	silence = 30 * second
	// climbTime is enough for that climb from LeastScale to FullScale.
	climbTime = 14 * second

	// cutFactor is the step that is taken without an observation.
	cutFactor = 0.8
	// maxFactor bounds any other step, up or down.
	maxFactor = 3.0

	noReport = -1
)

// Band is the range of loads in which the scale stays as it is.
type Band struct {
	Low, High int64
	// Bursty says that the limit admits unevenly, so that the load has lulls of several seconds.
	Bursty bool
}

func (b Band) middle() float64 { return float64(b.Low+b.High) / 2 }

// saturated reports whether a load is nearer to FullLoad than to the band.
func (b Band) saturated(load int64) bool { return 2*load > b.High+FullLoad }

// phase says how a report above the band is treated. Its values are stored.
type phase int64

const (
	// idle means that no overload is known. The first report above the band cuts the scale at once.
	idle phase = iota
	// shedding means that each saturated report cuts the scale, once in a shedInterval.
	shedding
	// correcting means that the last step has yet to be observed.
	correcting
	// steady means that the last observation called for no step.
	steady
)

// Controller is the state of one ADAPT rule. Use New or Decode to get one.
type Controller struct {
	scale                 int64
	steppedAt, reportedAt int64
	phase                 phase
	// previous is the observation that led to the last step. It is zero if there was none.
	previous observation
	// peaks holds the highest report of each second from observingFrom on, or noReport.
	observingFrom int64
	peaks         [observedSeconds]int64
}

// observation is the load that was seen under a scale.
type observation struct{ scale, load int64 }

// New returns a controller that has had no report.
func New() Controller { return idleAt(FullScale) }

func idleAt(scale int64) Controller {
	c := Controller{scale: scale}
	c.observeFrom(0)
	return c
}

// climbed returns what has become of a scale by now, with no report since reportedAt.
func climbed(scale, reportedAt, now int64) int64 {
	for at := reportedAt + silence; at <= now && scale < FullScale; at += second {
		scale = min(scale*12/10, FullScale)
	}
	return scale
}

// Report takes in a load, and changes the scale if a step is due.
func (c *Controller) Report(band Band, load, now int64) {
	if now >= c.reportedAt+silence {
		*c = idleAt(climbed(c.scale, c.reportedAt, now))
	}
	c.reportedAt = now
	if c.hasObservedEnough(band, now) {
		if observed := c.observedLoad(); observed != noReport {
			c.correct(band, observed, now)
		}
		c.observeFrom(max(now, c.observingFrom))
	}
	switch {
	case c.cutIsDue(band, load, now):
		c.phase, c.previous = correcting, observation{}
		if band.saturated(load) {
			c.phase = shedding
		}
		c.step(cutFactor, now)
	case now >= c.observingFrom:
		peak := &c.peaks[(now-c.observingFrom)/second]
		*peak = max(*peak, load)
	}
}

// hasObservedEnough reports whether the observation can end. A bursty load that is
// a little below the band may be only in a lull, so that takes a long observation.
func (c *Controller) hasObservedEnough(band Band, now int64) bool {
	length, load := now-c.observingFrom, c.observedLoad()
	if band.Bursty && load < band.Low && load >= band.Low*3/4 {
		return length >= observedSeconds*second
	}
	return length >= shortObservation
}

// climbing reports whether the step that is being observed was one up.
func (c *Controller) climbing() bool {
	return c.phase == correcting && c.previous.scale != 0 && c.previous.scale < c.scale
}

// cutIsDue reports whether a load calls for a cut without waiting for an observation.
func (c *Controller) cutIsDue(band Band, load, now int64) bool {
	switch c.phase {
	case idle:
		return load > band.High
	case shedding:
		return band.saturated(load) && now >= c.steppedAt+shedInterval && c.scale > LeastScale
	case steady:
		// One saturated second may be a passing spike, so it takes two.
		earlier := c.peaks[:max(0, now-c.observingFrom)/second]
		return band.saturated(load) && slices.ContainsFunc(earlier, band.saturated)
	default:
		return false
	}
}

func (c *Controller) observeFrom(at int64) {
	c.observingFrom = at
	for i := range c.peaks {
		c.peaks[i] = noReport
	}
}

// observedLoad returns the second highest of the peaks, or the only one. That
// passes over one spike, and over the lulls between the bursts of a window.
func (c *Controller) observedLoad() int64 {
	peaks := c.peaks
	slices.Sort(peaks[:])
	if load := peaks[observedSeconds-2]; load != noReport {
		return load
	}
	return peaks[observedSeconds-1]
}

// correct ends an observation, with a step if the load was outside the band.
func (c *Controller) correct(band Band, load, now int64) {
	if load < band.Low && c.scale == FullScale {
		c.phase, c.previous = idle, observation{}
		return
	}
	if load >= band.Low && (load <= band.High || c.scale == LeastScale) {
		c.phase = steady
		return
	}
	seen := observation{c.scale, max(load, 1)}
	factor := math.Pow(band.middle()/float64(seen.load), c.gain(band, seen))
	switch {
	case !band.saturated(load):
		c.phase, c.previous = correcting, seen
	case c.climbing():
		// The last step up went too far, by an amount that the load cannot show. At least half is taken back.
		factor = min(factor, math.Sqrt(float64(c.previous.scale)/float64(c.scale)))
		c.previous = seen
	default:
		factor = cutFactor
		c.phase, c.previous = shedding, observation{}
	}
	c.step(min(max(factor, 1/maxFactor), maxFactor), now)
}

// gain returns the power to which a wanted change of load is raised to give the
// change of scale. That is 1 for a load that is proportional to the scale, more
// for one with a fixed part, and less for one that rises steeply. The effect of
// the last step shows which it is. Without that, the step is a cautious one.
func (c *Controller) gain(band Band, seen observation) float64 {
	const (
		least, cautious, usual, most = 0.25, 0.5, 0.8, 1.6
		// The effect of a smaller step than this is lost in the noise of the reports.
		tellingStep = 0.05
	)
	if c.previous.scale == 0 {
		return cautious
	}
	step := math.Log(float64(seen.scale) / float64(c.previous.scale))
	effect := math.Log(float64(seen.load) / float64(c.previous.load))
	crossed := (c.previous.load < band.Low) != (seen.load < band.Low)
	switch {
	case crossed:
		// This aims between the two scales, so that a swing dies down even if noise causes it.
		return min(max(step/effect, least), 1)
	case c.phase != correcting:
		return cautious
	case math.Abs(step) < tellingStep:
		return usual
	case step*effect <= 0:
		return most
	default:
		return min(max(step/effect, least), most)
	}
}

func (c *Controller) step(factor float64, now int64) {
	c.scale = min(max(int64(math.Round(float64(c.scale)*factor)), LeastScale), FullScale)
	c.steppedAt = now
	c.observeFrom(now + deadTime)
}
