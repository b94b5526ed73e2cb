//go:build linux

package main

import (
	"fmt"
	"log"
	"strings"
	"time"
	"unicode/utf8"
)

const nameWidth = 56

// A table prints Markdown a row at a time, as the figures come. A column is as
// wide as its heading, and a table with no rows prints nothing.
type table struct {
	*bench
	title    string
	headings []string
	started  bool
}

func (b *bench) table(title string, headings ...string) *table {
	return &table{bench: b, title: title, headings: append([]string{strings.Repeat(" ", nameWidth)}, headings...)}
}

func (b *bench) wants(row string) bool {
	return b.ctx.Err() == nil && (b.Rows == nil || b.Rows.MatchString(row))
}

// row calls measure for the cells, if the row is wanted.
func (t *table) row(name string, measure func() ([]string, error)) {
	if !t.wants(name) {
		return
	}
	if !t.started {
		t.started = true
		fmt.Printf("\n### %s\n\n", t.title)
		t.print(t.headings)
		var rule []string
		for _, heading := range t.headings {
			rule = append(rule, strings.Repeat("-", utf8.RuneCountInString(heading)))
		}
		t.print(rule)
	}
	cells, err := measure()
	if t.ctx.Err() != nil {
		err = t.ctx.Err() // whatever was measured was cut short
	}
	if err != nil {
		t.failures++
		cells = []string{"FAILED"}
		defer log.Printf("%s: %v", name, err)
	}
	t.print(append([]string{name}, cells...))
}

func (t *table) print(cells []string) {
	cells = append(cells, make([]string, len(t.headings)-len(cells))...)
	for i, heading := range t.headings {
		fmt.Printf("| %-*s ", utf8.RuneCountInString(heading), cells[i])
	}
	fmt.Println("|")
}

func verdict(bound string, met bool) string {
	if met {
		return bound + " met"
	}
	return bound + " MISSED"
}

func atLeast(ratio, bound float64) string {
	if bound == 0 {
		return ""
	}
	return verdict(fmt.Sprintf("%gx", bound), ratio >= bound)
}

func within(took, bound time.Duration) string { return verdict(span(bound), took <= bound) }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func count(n float64) string      { return scaled(n, "", "k", "M") }
func size(bytes float64) string   { return scaled(bytes, " B", " kB", " MB", " GB") }
func span(d time.Duration) string { return scaled(float64(d), " ns", " µs", " ms", " s") }

// scaled gives three digits of n, in the largest unit that fits. Each unit is a
// thousand of the one before.
func scaled(n float64, units ...string) string {
	for ; n >= 999.5 && len(units) > 1; units = units[1:] {
		n /= 1000
	}
	return fmt.Sprintf("%.3g%s", n, units[0])
}
