// Package recent estimates how long something takes from its latest measurements.
package recent

import (
	"slices"
	"sync"
	"time"
)

// Median is the median of the last three measurements. One stall does not move
// it, and a lasting change does after two. The zero value has no measurements.
// It is safe for concurrent use.
type Median struct {
	mutex   sync.Mutex
	samples [3]time.Duration
	count   int
}

// Add records a measurement.
func (m *Median) Add(sample time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.samples[m.count%len(m.samples)] = sample
	m.count++
}

// Value returns the median: the lower of two measurements, and 0 before the first.
func (m *Median) Value() time.Duration {
	m.mutex.Lock()
	samples, count := m.samples, min(m.count, len(m.samples))
	m.mutex.Unlock()
	slices.Sort(samples[:count])
	return samples[(count-1)/2]
}
