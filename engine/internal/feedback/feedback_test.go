package feedback

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const start = 1_800_000_000 * second

// curves give the load of a service, in percent, from its traffic as a share of its capacity.
var curves = map[string]func(share float64) float64{
	"proportional": func(share float64) float64 { return 100 * share },
	"base load":    func(share float64) float64 { return 25 + 75*share },
	"steep":        func(share float64) float64 { return 100 * share * share },
}

// service is one whose traffic always fills its limit.
type service struct {
	Controller
	band     Band
	curve    func(float64) float64
	capacity float64 // as a share of the limit that was set
	delay    int
	// noise is the most by which a report is off, in percent.
	noise     float64
	instances int
	random    *rand.Rand
	loads     []float64
}

// run returns the true load in each of the next seconds.
func (s *service) run(seconds int) []float64 {
	for range seconds {
		now := start + int64(len(s.loads))*second
		s.loads = append(s.loads, min(100, s.curve(float64(s.scale)/FullScale/s.capacity)))
		for i := range s.instances {
			// The first instance is the busiest.
			load := s.loads[max(0, len(s.loads)-1-s.delay)]*(1-0.2*float64(i)) + s.noise*(2*s.random.Float64()-1)
			at := now + (int64(i)*second+s.random.Int64N(second/5))/int64(s.instances)
			s.Controller = Decode(s.AppendTo(nil))
			s.Report(s.band, int64(math.Round(100*min(max(load, 0), 100))), at)
		}
	}
	return s.loads[len(s.loads)-seconds:]
}

// expectSettled gives the service 90 s, and then watches it for five minutes.
func (s *service) expectSettled(t *testing.T, what string) {
	t.Helper()
	s.run(90)
	loads := s.run(300)
	least, most := slices.Min(loads), slices.Max(loads)
	// A load cannot be known better than its reports tell it.
	margin := s.noise + 0.01
	if s.noise > float64(s.band.High-s.band.Low)/100 {
		margin *= 2 // In so narrow a band, the noise itself causes steps.
	}
	if least < float64(s.band.Low)/100-margin || most > float64(s.band.High)/100+margin {
		t.Errorf("%s: the load runs from %.1f to %.1f: %.0f", what, least, most, s.loads[len(s.loads)-390:][:130])
	}
}

func TestLoadSettlesInItsBand(t *testing.T) {
	t.Parallel()
	for name, curve := range curves {
		for _, band := range []Band{
			{Low: 60_00, High: 85_00}, {Low: 70_00, High: 75_00}, {Low: 79_00, High: 81_00}, {Low: 40_00, High: 50_00}, {Low: 85_00, High: 90_00},
		} {
			for _, capacity := range []float64{0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 1} {
				if 100*curve(0.1/capacity) > float64(band.Low) {
					continue // Not even a tenth of the limit is little enough.
				}
				for delay := range 11 {
					for _, noise := range []float64{0, 3} {
						s := service{
							Controller: New(), band: band, curve: curve, capacity: capacity, delay: delay,
							noise: noise, instances: 1 + delay%3, random: rand.New(rand.NewPCG(uint64(delay), 1)),
						}
						what := fmt.Sprintf("%s, band %v, capacity %v, %d s late, noise %v", name, band, capacity, delay, noise)
						s.expectSettled(t, what)
						s.capacity = 1.3 - capacity
						if 100*curve(1/s.capacity) > float64(band.High) && 100*curve(0.1/s.capacity) < float64(band.Low) {
							s.expectSettled(t, what+", after a change of capacity")
						}
						s.capacity = 10
						s.run(90)
						if s.scale != FullScale {
							t.Errorf("%s: the scale is %d with capacity to spare", what, s.scale)
						}
					}
				}
			}
		}
	}
}

func TestOneSpikeMovesNoSettledScale(t *testing.T) {
	t.Parallel()
	band := Band{Low: 60_00, High: 85_00}
	for spikeAt := int64(20); spikeAt < 30; spikeAt++ {
		c := New()
		for elapsed := range int64(60) {
			load := int64(70_00)
			if elapsed == 0 || elapsed == spikeAt {
				load = FullLoad
			}
			c.Report(band, load, start+elapsed*second)
		}
		if c.scale != FullScale*8/10 {
			t.Errorf("a spike in second %d left a scale of %d", spikeAt, c.scale)
		}
	}
}

func TestRecordIsSharedWithTheFirstRelease(t *testing.T) {
	t.Parallel()
	record := func(fields ...int64) []byte {
		data, _ := binary.Append(nil, binary.LittleEndian, fields)
		return data
	}
	old := record(FullScale/2, noReport, start, start)
	if scale := ScaleIn(old, start+second); scale != FullScale/2 {
		t.Errorf("a record of four fields gives a scale of %d", scale)
	}
	c, now := Decode(old), start+2*second
	c.Report(Band{Low: 60_00, High: 85_00}, 90_00, now)
	if got, want := c.AppendTo(nil)[:4*fieldSize], record(FullScale*4/10, noReport, now, now); !slices.Equal(got, want) {
		t.Errorf("the record starts with %x, not %x", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	c := New()
	c.Report(Band{Low: 60_00, High: 85_00}, 90_00, start)
	f.Add(c.AppendTo(nil))
	f.Fuzz(func(t *testing.T, record []byte) {
		c := Decode(record)
		if again := Decode(c.AppendTo(nil)); again != c {
			t.Errorf("%+v is read back as %+v", c, again)
		}
	})
}
