package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"text/template"
	"time"
)

const (
	count  = 10
	length = 7 * time.Second

	// The layout, in pixels.
	left, perSecond = 215, 90
	top, rowHeight  = 58, 72
	perCall         = 2.4
)

var limits = []struct {
	limit, note string
	reserve     time.Duration
}{
	{"token-bucket 10 1s", "", 0},
	{"leaky-bucket 10 1s", "RESERVE 1s; shown as they go", time.Second},
	{"fixed-window 10 second", "", 0},
	{"sliding-log 10 1s", "", 0},
	{"sliding-window 10 1s", "", 0},
	{"sliding-counter 10 1s", "", 0},
	{"concurrency 10 1s", "no lease is released early", 0},
}

// traffic is a burst across the edge of a window, a rest, and then two seconds at twice the limit.
func traffic() (calls []time.Duration) {
	for at := 700 * time.Millisecond; at < 1300*time.Millisecond; at += 25 * time.Millisecond {
		calls = append(calls, at)
	}
	for at := 3500 * time.Millisecond; at < 5500*time.Millisecond; at += 50 * time.Millisecond {
		calls = append(calls, at)
	}
	return calls
}

// row is one strip of the picture. Its paths are relative to its base line.
type row struct {
	Title, Note     string
	Y, Calls, Peak  int
	Ticks, Trailing string
}

func x(at time.Duration) float64 { return left + perSecond*at.Seconds() }

func newRow(index int, title, note string, calls []time.Duration) row {
	r := row{Title: title, Note: note, Y: top + (index+1)*rowHeight, Calls: len(calls), Trailing: fmt.Sprintf("M%d 0", left)}
	for _, at := range calls {
		r.Ticks += fmt.Sprintf("M%.1f 0v8", x(at))
	}
	for at, last := time.Duration(0), 0; at <= length; at += 5 * time.Millisecond {
		inLastSecond := 0
		for _, call := range calls {
			if call <= at && at < call+time.Second {
				inLastSecond++
			}
		}
		if inLastSecond != last || at == length {
			r.Trailing += fmt.Sprintf("H%.1fV%.1f", x(at), -perCall*float64(inLastSecond))
		}
		r.Peak, last = max(r.Peak, inLastSecond), inLastSecond
	}
	return r
}

//go:embed plot.svg.tmpl
var layout string

func draw() ([]byte, error) {
	rows := []row{newRow(0, "calls offered", "", traffic())}
	for _, l := range limits {
		k := newKey(l.limit, l.reserve)
		var admitted []time.Duration
		for _, at := range traffic() {
			if goes, granted := k.take(at); granted {
				admitted = append(admitted, goes)
			}
		}
		k.Close()
		rows = append(rows, newRow(len(rows), l.limit, l.note, admitted))
	}
	var edges []float64
	for at := time.Duration(0); at <= length; at += time.Second {
		edges = append(edges, x(at))
	}
	bottom := rows[len(rows)-1].Y + 14
	var picture bytes.Buffer
	err := template.Must(template.New("").Parse(layout)).Execute(&picture, struct {
		Rows                   []row
		Edges                  []float64
		Top, Bottom, Height    int
		Left, Right, LimitLine float64
	}{rows, edges, top, bottom, bottom + 28, x(0), x(length), -perCall * count})
	return picture.Bytes(), err
}
