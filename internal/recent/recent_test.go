package recent

import (
	"testing"
	"time"
)

func TestMedianIgnoresOneStallAndFollowsALastingChange(t *testing.T) {
	var m Median
	if got := m.Value(); got != 0 {
		t.Errorf("without measurements the median is %v", got)
	}
	for i, step := range []struct{ sample, want time.Duration }{
		{2, 2}, {900, 2}, {3, 3}, {3, 3}, {300, 3}, {310, 300}, {4, 300}, {5, 5},
	} {
		m.Add(step.sample)
		if got := m.Value(); got != step.want {
			t.Errorf("after measurement %d the median is %v, want %v", i, got, step.want)
		}
	}
}
