// Package timeline draws the history of a fault run as an SVG.
package timeline

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"slices"
	"time"

	"github.com/simba-go/simba/chaos/internal/check"
	"github.com/simba-go/simba/chaos/internal/history"
)

const (
	left, right     = 110, 30
	leastWidth      = 1100
	pixelsPerSecond = 24
	lane, gap       = 16, 6
	charWidth       = 6.2
	mostListed      = 20

	alarm, lossAmber, faultGrey = "#d00000", "#b58900", "#666"
)

// No worker is red, which marks violations.
var palette = []string{"#0072b2", "#009e73", "#8e5ea2", "#a6611a", "#d6609f", "#22304a", "#6b8e23", "#17808c"}

type canvas struct {
	bytes.Buffer
	began, length time.Duration
	width, y      float64
	workers       []string
}

// bar is a stretch of time, with a label that is shown if it fits.
type bar struct {
	from, to           time.Duration
	colour, label, tip string
}

// Draw shows the faults of each worker and the terms of each name from began on.
// Bars that overlap lie below one another, and numbered marks are violations.
func Draw(title string, began time.Duration, setup check.Setup, events []history.Event, violations []check.Violation) []byte {
	c := &canvas{began: began, length: time.Second, workers: setup.Workers, y: 70}
	for _, e := range events {
		c.length = max(c.length, e.At-began)
	}
	c.width = max(leastWidth, c.length.Seconds()*pixelsPerSecond)

	c.heading("Faults")
	c.faults(events, violations)
	c.heading("Terms")
	c.terms(slices.Concat(setup.Names, setup.Shared), events, violations)
	bottom := c.y
	c.list(violations)

	rows := c.String()
	c.Reset()
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" font-family="sans-serif" font-size="11">`+"\n",
		left+c.width+right, c.y+20)
	c.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	c.header(title, bottom)
	c.WriteString(rows + "</svg>\n")
	return c.Bytes()
}

func (c *canvas) header(title string, bottom float64) {
	c.text(10, 22, `font-size="15" font-weight="bold"`, title)
	for i, worker := range c.workers {
		x := left + 50*float64(i)
		fmt.Fprintf(c, `<rect x="%.0f" y="34" width="12" height="12" fill="%s"/>`+"\n", x, c.colour(worker))
		c.text(x+16, 44, "", worker)
	}
	c.text(left+50*float64(len(c.workers))+10, 44, `fill="#555"`, "A term's bar is the time for which it was seen valid, and its label is its token. Hover for details.")
	for at := time.Duration(0); at <= c.length; at += 5 * time.Second {
		x := c.x(c.began + at)
		fmt.Fprintf(c, `<path d="M%.1f 72V%.0f" stroke="#ddd"/>`+"\n", x, bottom)
		c.text(x, 66, `text-anchor="middle" fill="#555"`, fmt.Sprintf("%.0f s", at.Seconds()))
	}
}

func (c *canvas) faults(events []history.Event, violations []check.Violation) {
	bars := map[string][]bar{}
	for _, e := range events {
		switch e.Kind {
		case history.Fault:
			row := cmp.Or(e.Worker, "store")
			bars[row] = append(bars[row], bar{e.Since, e.At, faultGrey, e.Text, e.Text})
		case history.Forgetful:
			bars["store"] = append(bars["store"], bar{e.Since, e.At, lossAmber, "may lose writes", "may lose writes"})
		}
	}
	for _, row := range append([]string{"store"}, c.workers...) {
		c.row(row, bars[row], violations)
	}
}

// terms shows the given names, and any other that has a violation.
func (c *canvas) terms(names []string, events []history.Event, violations []check.Violation) {
	names = slices.Clone(names)
	for _, v := range violations {
		if !slices.Contains(names, v.Name) && !slices.Contains(c.workers, v.Name) {
			names = append(names, v.Name)
		}
	}
	terms := history.Terms(events)
	for _, name := range names {
		var bars []bar
		for _, t := range terms[name] {
			bars = append(bars, bar{t.From, max(t.From, t.To), c.colour(t.Worker), fmt.Sprint(t.Token), t.String()})
		}
		c.row(name, bars, violations)
	}
}

func (c *canvas) row(name string, bars []bar, violations []check.Violation) {
	c.text(left-8, c.y+12, `text-anchor="end"`, name)
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.from, b.from) })
	busyUntil := []time.Duration{0}
	for _, b := range bars {
		free := slices.IndexFunc(busyUntil, func(until time.Duration) bool { return until <= b.from })
		if free < 0 {
			free, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[free] = b.to
		c.bar(b, c.y+float64(free*lane))
	}
	height := float64(len(busyUntil) * lane)
	height += c.marks(name, height, violations)
	c.y += height + gap
	fmt.Fprintf(c, `<path d="M10 %.0fh%.0f" stroke="#eee"/>`+"\n", c.y-gap/2, left+c.width-10)
}

func (c *canvas) bar(b bar, y float64) {
	x, width := c.x(b.from), max(c.x(b.to)-c.x(b.from), 1.5)
	fmt.Fprintf(c, `<g><title>%s, %.3f to %.3f s</title><rect x="%.1f" y="%.0f" width="%.1f" height="%d" fill="%s" stroke="white" stroke-width="0.5"/>`,
		html.EscapeString(b.tip), (b.from - c.began).Seconds(), (b.to - c.began).Seconds(), x, y, width, lane-1, b.colour)
	switch fits := width > charWidth*float64(len(b.label))+4; {
	case fits:
		c.text(x+3, y+11.5, `fill="white"`, b.label)
	case b.colour == faultGrey:
		c.text(x+width+3, y+11.5, `fill="#333"`, b.label)
	}
	c.WriteString("</g>\n")
}

// marks draws a row's violations, and returns the height that their numbers take.
func (c *canvas) marks(name string, height float64, violations []check.Violation) (extra float64) {
	var taken float64
	for i, v := range violations {
		if v.Name != name {
			continue
		}
		x := c.x(v.At)
		fmt.Fprintf(c, `<path d="M%.1f %.0fv%.0f" stroke="%s" stroke-width="2"><title>%s</title></path>`+"\n",
			x, c.y-1, height+3, alarm, html.EscapeString(c.describe(v)))
		if i < mostListed && x > taken {
			c.text(x, c.y+height+12, `text-anchor="middle" font-weight="bold" fill="`+alarm+`"`, fmt.Sprint(i+1))
			taken, extra = x+2.5*charWidth, 12
		}
	}
	return extra
}

func (c *canvas) list(violations []check.Violation) {
	c.heading(fmt.Sprintf("Violations: %d", len(violations)))
	for i, v := range violations[:min(len(violations), mostListed)] {
		c.text(left-8, c.y+12, `text-anchor="end" font-weight="bold" fill="`+alarm+`"`, fmt.Sprint(i+1))
		c.text(left, c.y+12, "", c.describe(v))
		c.y += lane
	}
}

func (c *canvas) describe(v check.Violation) string {
	return fmt.Sprintf("%.2f s, %s: %s: %s", (v.At - c.began).Seconds(), v.Rule, v.Name, v.Text)
}

func (c *canvas) heading(text string) {
	c.text(10, c.y+16, `font-size="13" font-weight="bold"`, text)
	c.y += 24
}

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

func (c *canvas) x(at time.Duration) float64 {
	return left + c.width*min(float64(at-c.began)/float64(c.length), 1)
}

func (c *canvas) colour(worker string) string {
	return palette[max(slices.Index(c.workers, worker), 0)%len(palette)]
}
