package engine_test

import (
	"fmt"
	"testing"
	"time"
)

// label names the calendar window that a local time is in.
func label(period string, t time.Time) string {
	switch period {
	case "hour":
		return t.Format("2006-01-02 15 -0700") // an hour that is lived twice is two windows
	case "day":
		return t.Format(time.DateOnly)
	case "week":
		return fmt.Sprint(t.ISOWeek())
	case "month":
		return t.Format("2006-01")
	default:
		return t.Format("2006")
	}
}

// The end of a window is found by watching a local clock, around each change of that clock.
func TestCalendarWindowsFollowTheLocalClock(t *testing.T) {
	t.Parallel()
	zones := map[string]int{
		"Europe/Berlin": 2027, "Australia/Lord_Howe": 2027, "Australia/Adelaide": 2027, "Antarctica/Troll": 2027,
		"America/Havana": 2027, "America/Santiago": 2027, "Asia/Beirut": 2027, // these change at midnight
		"Pacific/Apia":     2011, // skipped 30 December
		"America/New_York": 2040, // past the zone file's list of changes, in a leap year
	}
	for name, year := range zones {
		t.Run(name, func(t *testing.T) {
			n, zone := newNode(t), must(time.LoadLocation(name))
			const tick = 15 * time.Minute
			for at := time.Date(year, 1, 1, 0, 0, 0, 0, zone); at.Year() == year; at = at.Add(tick) {
				_, before := at.Add(-26 * time.Hour).Zone()
				_, after := at.Add(26 * time.Hour).Zone()
				periods := []string{"hour", "day"}
				if at.Unix()%(73*3600) == 0 {
					periods = append(periods, "week", "month", "year")
				} else if before == after && at.YearDay() < 365 {
					continue
				}
				for _, period := range periods {
					end := at
					for _, stride := range []time.Duration{24 * time.Hour, tick} {
						for label(period, end.Add(stride)) == label(period, at) {
							end = end.Add(stride)
						}
					}
					n.now = at.UnixNano()
					got := n.decide("TAKE %d fixed-window 1 %s TZ %s", n.now, period, name).Reset
					if want := end.Add(tick); n.now+got != want.UnixNano() {
						t.Fatalf("the %s of %v ends at %v, not %v", period, at, at.Add(time.Duration(got)), want)
					}
				}
			}
		})
	}
}

func TestBillingMonthsLieEndToEnd(t *testing.T) {
	t.Parallel()
	zone := must(time.LoadLocation("America/Los_Angeles"))
	for _, billingDay := range []int{1, 15, 28, 29, 30, 31} {
		n := newNode(t)
		from := time.Date(2027, time.January, billingDay, 23, 30, 0, 0, zone)
		n.now = from.UnixNano()
		for month := time.February; month < 40; month++ {
			n.now += n.decide("TAKE k fixed-window 1 month FROM %s TZ %s", from.Format(time.RFC3339), zone).Reset
			lastDay := time.Date(2027, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
			if want := time.Date(2027, month, min(billingDay, lastDay), 23, 30, 0, 0, zone); n.now != want.UnixNano() {
				t.Fatalf("a month from %v ends at %v, not %v", from, time.Unix(0, n.now).In(zone), want)
			}
		}
	}
}
