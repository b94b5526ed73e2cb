package syntax

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"throttled/engine/internal/wide"
)

// Day is the longest unit of a duration: always 24 hours.
const Day = 24 * time.Hour

// Longest bounds a duration, so that adding one to a time cannot overflow.
const Longest = 36525 * Day

var units = []struct {
	name   string
	length time.Duration
}{{"D", Day}, {"H", time.Hour}, {"M", time.Minute}, {"S", time.Second}, {"MS", time.Millisecond}}

var (
	errDuration  = errors.New("is not a duration: write it as 250ms, 10s, 1.5s, 5m, 1h30m, 7d or a number of seconds")
	errAmbiguous = errors.New("is ambiguous: write m for minutes, or month for a fixed window of a month")
	errTooLong   = errors.New("is longer than 100 years")
	errTooFine   = errors.New("is finer than a nanosecond")
)

// Duration parses 250ms, 1.5s, 1h30m, 7d or a bare number of seconds into
// nanoseconds. Unlike time.ParseDuration it has days, and never rounds.
// An error's text has no subject, such as "is not a duration": the caller puts the word before it.
func Duration(word []byte) (int64, error) {
	var total int64
	for rest := word; ; {
		numberEnd := span(rest, func(c byte) bool { return c-'0' <= 9 || c == '.' })
		unitEnd := numberEnd + span(rest[numberEnd:], func(c byte) bool { return Upper(c)-'A' < 26 })
		unit := time.Second
		if numberEnd < len(word) {
			if string(rest[numberEnd:unitEnd]) == "M" {
				return 0, errAmbiguous
			}
			unit = unitNamed(rest[numberEnd:unitEnd])
			if unit == 0 {
				return 0, errDuration
			}
		}
		part, err := times(rest[:numberEnd], int64(unit))
		if err != nil {
			return 0, err
		}
		if part > int64(Longest)-total {
			return 0, errTooLong
		}
		total += part
		rest = rest[unitEnd:]
		if len(rest) == 0 {
			return total, nil
		}
	}
}

// span returns how many bytes at the start of s satisfy in.
func span(s []byte, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func unitNamed(name []byte) time.Duration {
	for _, u := range units {
		if Is(name, u.name) {
			return u.length
		}
	}
	return 0
}

// times multiplies a decimal number by unit, exactly.
func times(number []byte, unit int64) (int64, error) {
	const roomForADigit = 1e17
	digits, scale, point := int64(0), int64(1), false
	for _, c := range number {
		switch {
		case c == '.' && point:
			return 0, errDuration
		case c == '.':
			point = true
		case point && max(digits, scale) > roomForADigit:
			if c != '0' {
				return 0, errTooFine
			}
		case digits > roomForADigit:
			return 0, errTooLong
		default:
			digits = digits*10 + int64(c-'0')
			if point {
				scale *= 10
			}
		}
	}
	if len(number) == 0 || string(number) == "." {
		return 0, errDuration
	}
	product, remainder := wide.Mul(digits, unit).Div(scale)
	if remainder != 0 {
		return 0, errTooFine
	}
	return product, nil
}

// FormatDuration writes nanoseconds in the largest unit that divides them.
func FormatDuration(ns int64) string {
	for _, u := range units {
		if ns%int64(u.length) == 0 {
			return strconv.FormatInt(ns/int64(u.length), 10) + strings.ToLower(u.name)
		}
	}
	return fmt.Sprintf("%d.%06dms", ns/1e6, ns%1e6)
}
