package limit

import (
	"time"

	"throttled/engine/syntax"
)

// calendarUnit is a period given as a word. Its values are stored.
type calendarUnit uint8

const (
	noCalendar calendarUnit = iota
	calendarSecond
	calendarMinute
	calendarHour
	calendarDay
	calendarWeek
	calendarMonth
	calendarYear
)

var calendarUnits = [...]struct {
	word string
	// length is exact up to an hour, and typical beyond.
	length       time.Duration
	days, months int
}{
	calendarSecond: {"SECOND", time.Second, 0, 0},
	calendarMinute: {"MINUTE", time.Minute, 0, 0},
	calendarHour:   {"HOUR", time.Hour, 0, 0},
	calendarDay:    {"DAY", syntax.Day, 1, 0},
	calendarWeek:   {"WEEK", 7 * syntax.Day, 7, 0},
	calendarMonth:  {"MONTH", 2629746 * time.Second, 0, 1},
	calendarYear:   {"YEAR", 31556952 * time.Second, 0, 12},
}

// windowAt returns the bounds of the fixed window that a grant at now opens.
func windowAt(l *Limit, now int64) (start, end int64) {
	switch {
	case l.calendar >= calendarDay:
		return dateWindow(l, now)
	case l.anchored:
		start = now - floorMod(now-l.from, l.period)
	case l.calendar == noCalendar:
		start = now
	default:
		return clockWindow(l, now)
	}
	return start, start + l.period
}

func floorMod(a, b int64) int64 {
	rest := a % b
	if rest < 0 {
		return rest + b
	}
	return rest
}

// clockWindow returns the second, minute or hour of the local clock.
func clockWindow(l *Limit, now int64) (start, end int64) {
	local := time.Unix(0, now).In(l.zone)
	_, offset := local.Zone()
	start = now - floorMod(now+int64(offset)*second, l.period)
	end = start + l.period
	// Where the clock shifts by half an hour, an hour begins at the shift.
	if shift, _ := local.ZoneBounds(); !shift.IsZero() && shift.After(time.Unix(0, start)) {
		start = shift.UnixNano()
	}
	return start, end
}

// dateWindow returns the day, week, month or year.
func dateWindow(l *Limit, now int64) (start, end int64) {
	origin := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC) // That day is also a Monday.
	if l.anchored {
		origin = wallClock(time.Unix(0, l.from).In(l.zone))
	}
	unit := calendarUnits[l.calendar]
	boundary := func(n int) int64 {
		wall := origin.AddDate(0, n*unit.months, n*unit.days)
		if unit.months != 0 && wall.Day() != origin.Day() {
			wall = wall.AddDate(0, 0, -wall.Day()) // The 31st falls on a short month's last day.
		}
		if n == 0 && l.anchored {
			return l.from
		}
		return firstInstant(wall, l.zone).UnixNano()
	}
	n := int((now - origin.UnixNano()) / l.period)
	for start = boundary(n); start > now; start = boundary(n) {
		n--
	}
	for end = boundary(n + 1); end <= now; end = boundary(n + 1) {
		start = end
		n++
	}
	return start, end
}

// wallClock returns what a clock in t's zone shows, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstInstant returns when a clock in a zone first shows wall or later.
// time.Date leaves that open for a time that is skipped or repeated.
func firstInstant(wall time.Time, in *time.Location) time.Time {
	for t := wall.Add(-syntax.Day).In(in); ; {
		reached := t.Add(max(0, wall.Sub(wallClock(t))))
		_, shift := t.ZoneBounds()
		if shift.IsZero() || reached.Before(shift) || !shift.After(t) {
			return reached
		}
		t = shift
	}
}
