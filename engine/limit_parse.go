package engine

import (
	"strings"
	"time"

	"throttled/engine/internal/zone"
	"throttled/engine/syntax"
)

// option is a set of the options that may follow a limit's period.
type option uint8

const (
	optBurst option = 1 << iota
	optQueue
	optSlices
	optZone
	optFrom
	optWarmup
	optPenalty
	optPerCall

	universalOptions = optPenalty | optPerCall
	defaultSlices    = 10
)

// optionNames is in the order of the bits.
var optionNames = [...]string{"BURST", "QUEUE", "SLICES", "TZ", "FROM", "WARMUP", "PENALTY", "PERCALL"}

func optionNamed(word []byte) (option, string) {
	for i, name := range optionNames {
		if syntax.Is(word, name) {
			return 1 << i, name
		}
	}
	return 0, ""
}

// LimitWords is how many words a limit has before its options.
const LimitWords = 3

// OptionWords returns how many words the limit option that starts with word takes up, or 0 if it is none.
func OptionWords(word []byte) int {
	switch opt, _ := optionNamed(word); opt {
	case 0:
		return 0
	case optPerCall:
		return 1
	default:
		return 2
	}
}

// Parse makes l the limit that words spell: algorithm count period [option]...
// It serves calls and rules alike.
func (l *Limit) Parse(words [][]byte) *Error { return l.parse(words, false) }

// parse is told whether the limit is a stored one, which must be read even if it would now be refused.
func (l *Limit) parse(words [][]byte, stored bool) *Error {
	*l = Limit{}
	var known bool
	if l.algorithm, known = algorithmNamed(words[0]); !known {
		return Invalidf("unknown algorithm %s: use %s", syntax.Show(words[0]), algorithmsWith(0))
	}
	spec := &algorithms[l.algorithm]
	if len(words) > 1 {
		var err *Error
		if l.count, err = ParseInt("count", words[1], 0, spec.maxCount); err != nil {
			err.Text += ": write the limit as " + spec.name + " count period, such as 100 1s"
			return err
		}
	}
	if len(words) < LimitWords {
		return Invalidf("%s needs a count and a period, such as %s 100 1m", spec.name, spec.name)
	}
	if err := l.parsePeriod(words[2]); err != nil {
		return err
	}
	l.size = l.usualSize()
	if err := l.parseOptions(words[LimitWords:], stored); err != nil {
		return err
	}
	return l.finish()
}

func algorithmNamed(word []byte) (Algorithm, bool) {
next:
	for a := TokenBucket; a < algorithmCount; a++ {
		name := algorithms[a].name
		if len(word) != len(name) {
			continue
		}
		for i, c := range word {
			if syntax.Upper(c) != syntax.Upper(name[i]) && (c != '_' || name[i] != '-') {
				continue next
			}
		}
		return a, true
	}
	return TokenBucket, syntax.Is(word, "GCRA")
}

// algorithmsWith lists the algorithms that take all of the options.
func algorithmsWith(options option) string {
	var names []string
	for _, spec := range algorithms[TokenBucket:] {
		if spec.options&options == options {
			names = append(names, spec.name)
		}
	}
	return strings.Join(names, ", ")
}

func (l *Limit) parsePeriod(word []byte) (err *Error) {
	for unit := calendarSecond; int(unit) < len(calendarUnits); unit++ {
		if !syntax.Is(word, calendarUnits[unit].word) {
			continue
		}
		l.period = int64(calendarUnits[unit].length)
		if l.algorithm == FixedWindow {
			l.calendar, l.zone = unit, time.UTC
		} else if unit >= calendarMonth {
			return Invalidf("period %s is only for fixed-window, because its length varies: use a duration such as 30d", syntax.Show(word))
		}
		return nil
	}
	l.period, err = ParseDuration("period", word, minPeriod, maxPeriod)
	return err
}

func (l *Limit) parseOptions(words [][]byte, stored bool) *Error {
	var seen option
	for len(words) > 0 {
		opt, name := optionNamed(words[0])
		length := OptionWords(words[0])
		switch {
		case opt == 0:
			return l.UnknownOption(words[0])
		case opt&(algorithms[l.algorithm].options|universalOptions) == 0:
			return Invalidf("%s is not an option of %s: it is for %s", name, l.algorithm, algorithmsWith(opt))
		case seen&opt != 0:
			return Invalidf("%s is given twice", name)
		case length > len(words):
			return Invalidf("%s needs a value", name)
		}
		seen |= opt
		if err := l.setOption(opt, name, words[length-1], seen, stored); err != nil {
			return err
		}
		words = words[length:]
	}
	return nil
}

// UnknownOption returns the error for a word that follows l and is no option.
func (l *Limit) UnknownOption(word []byte) *Error {
	var names []string
	for i, name := range optionNames {
		if (algorithms[l.algorithm].options|universalOptions)&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return Invalidf("unknown option %s: %s takes %s", syntax.Show(word), l.algorithm, strings.Join(names, ", "))
}

func (l *Limit) setOption(opt option, name string, value []byte, seen option, stored bool) (err *Error) {
	switch opt {
	case optBurst, optQueue:
		l.size, err = ParseInt(name, value, 1, MaxCount)
	case optSlices:
		l.size, err = ParseInt(name, value, 1, maxSlices)
	case optWarmup:
		l.warmup, err = ParseDuration(name, value, minPeriod, maxPeriod)
	case optPenalty:
		l.penalty, err = ParseDuration(name, value, minPeriod, maxPeriod)
	case optPerCall:
		l.perCall = true
	case optFrom:
		var from time.Time
		from, err = parseInstant(name, value)
		l.anchored, l.from = true, from.UnixNano()
		// Shorter windows lie in the same places at any offset.
		if l.calendar >= calendarMonth && seen&optZone == 0 {
			l.zone = zone.OffsetOf(from)
		}
	case optZone:
		if l.calendar == noCalendar {
			return Invalidf("TZ needs a calendar period such as day or month, not a duration")
		}
		l.zone, err = parseZone(value, stored)
	}
	return err
}

// ParseInt reads the argument called name as a whole number within bounds.
func ParseInt(name string, word []byte, least, most int64) (int64, *Error) {
	n, ok := syntax.Int(word)
	if !ok || n < least || n > most {
		return 0, Invalidf("%s must be a whole number from %d to %d, not %s", name, least, most, syntax.Show(word))
	}
	return n, nil
}

// ParseDuration reads the argument called name as a duration within bounds.
func ParseDuration(name string, word []byte, least, most int64) (int64, *Error) {
	ns, err := syntax.Duration(word)
	if err != nil {
		return 0, Invalidf("%s %s %s", name, syntax.Show(word), err)
	}
	if ns < least || ns > most {
		return 0, Invalidf("%s must be from %s to %s, not %s", name, showBound(least), showBound(most), syntax.Show(word))
	}
	return ns, nil
}

func showBound(ns int64) string {
	switch ns {
	case 0:
		return "0"
	case MaxPatience:
		return "24h"
	case maxPeriod:
		return "10 years"
	default:
		return syntax.FormatDuration(ns)
	}
}

func parseInstant(name string, word []byte) (time.Time, *Error) {
	t, err := time.Parse(time.RFC3339, strings.ToUpper(string(word)))
	if err != nil || t.Year() < 1970 || t.Year() > 2200 {
		return time.Time{}, Invalidf("%s must be an RFC 3339 time from 1970 to 2200, such as 2027-01-31T00:00:00Z, not %s", name, syntax.Show(word))
	}
	return t, nil
}
