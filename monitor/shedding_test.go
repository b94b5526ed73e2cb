package monitor

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollersShareFreshReadingsAndLeaveTimeForOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cost, length = 50 * time.Millisecond, 10 * time.Second
		var busy time.Duration
		shared := sharedReading[time.Time]{read: func() time.Time {
			began := time.Now()
			time.Sleep(cost)
			busy += cost
			return began
		}}
		start := time.Now()
		var pollers sync.WaitGroup
		for i := range 200 {
			pollers.Go(func() {
				for time.Since(start) < length {
					time.Sleep(time.Duration(i) * time.Millisecond)
					asked := time.Now()
					if began := shared.get(); began.Before(asked) || time.Since(asked) > (restFactor+2)*cost {
						t.Errorf("after %v, a reading that began %v after the request", time.Since(asked), began.Sub(asked))
					}
				}
			})
		}
		pollers.Wait()
		time.Sleep(maxRest)
		if busy > length/4 {
			t.Errorf("readings took %v of %v", busy, length)
		}
	})
}
