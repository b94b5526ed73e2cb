package load

import "math/rand/v2"

// Order says how keys are picked.
type Order int

const (
	Uniform    Order = iota
	Skewed           // by Zipf's law: of a million keys, the busiest takes 7% of the calls
	Sequential       // each in turn, to create them
)

// Keys is the numbers below Count, picked in some Order.
type Keys struct {
	Count int
	Order Order
}

// skewedDraws is how many skewed keys are drawn ahead and then repeated,
// because one draw takes about as long as a server needs for a call.
const skewedDraws = 1 << 22

// A source hands out the numbers for placeholders. Its seed is fixed, so that
// every server sees the same keys. It is not safe for concurrent use.
type source struct {
	keys    Keys
	random  *rand.PCG
	skewed  []uint32
	drawn   int
	serials uint32
}

func newSource(keys Keys) *source {
	s := &source{keys: keys, random: rand.NewPCG(1, 2)}
	if keys.Order == Skewed {
		zipf := rand.NewZipf(rand.New(s.random), 1.01, 1, uint64(keys.Count-1))
		s.skewed = make([]uint32, skewedDraws)
		for i := range s.skewed {
			s.skewed[i] = uint32(zipf.Uint64())
		}
	}
	return s
}

func (s *source) key() uint32 {
	turn := s.drawn
	s.drawn++
	switch s.keys.Order {
	case Skewed:
		return s.skewed[turn%skewedDraws]
	case Sequential:
		return uint32(turn % s.keys.Count)
	default:
		return uint32((s.random.Uint64() >> 32) * uint64(s.keys.Count) >> 32)
	}
}

func (s *source) serial() uint32 {
	s.serials++
	return s.serials
}
