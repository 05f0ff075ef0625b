package statuspage

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/printable"
)

// count writes a number that is not negative as in "10,000".
func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// span writes a duration with no more digits than a glance takes in.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d d %d h", d/day, d%day/time.Hour)
}

func millis(ms *int64) string {
	if ms == nil {
		return "–"
	}
	return span(time.Duration(*ms) * time.Millisecond)
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) }

func relative(t, now time.Time) string {
	if t.After(now) {
		return "in " + span(t.Sub(now))
	}
	return span(now.Sub(t)) + " ago"
}

func age(since, now time.Time) string { return span(max(now.Sub(since), 0)) }

// lines is printable.Line for each line of a text.
func lines(text string) string {
	var shown []string
	for line := range strings.Lines(text) {
		shown = append(shown, printable.Line(strings.TrimRight(line, "\r\n")))
	}
	return strings.Join(shown, "\n")
}
