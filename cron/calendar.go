package cron

import "time"

// calendar places an expression's wall times in a zone. Whether an instant is a
// tick depends on that instant alone, so nodes agree without remembering anything.
type calendar struct {
	wall wallTimes
	zone *time.Location
	text string
}

func (c calendar) String() string { return c.text }

// Next searches one period of constant offset after another.
func (c calendar) Next(after time.Time) time.Time {
	for from := after.UTC().Truncate(time.Second).Add(time.Second); ; {
		offset := offsetAt(c.zone, from)
		start, end := period(c.zone, from)
		reading := from.Add(offset)
		if !start.IsZero() && !c.wall.everyHour() {
			// Going on from where the clock stood before it changed takes in the
			// readings that it skipped, and leaves out those that it repeats.
			stood := start.Add(offsetAt(c.zone, start.Add(-time.Second)))
			if from.Equal(start) || reading.Before(stood) {
				reading = stood
			}
		}
		match := c.wall.from(reading)
		if match.IsZero() {
			return match
		}
		tick := match.Add(-offset)
		if tick.Before(from) {
			return from
		}
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		from = end
	}
}

func offsetAt(zone *time.Location, t time.Time) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// period bounds a span around t in which the offset does not change.
func period(zone *time.Location, t time.Time) (start, end time.Time) {
	start, end = t.In(zone).ZoneBounds()
	if !end.IsZero() && !end.After(t) {
		// Beyond a zone's listed changes, package time ends a leap year a day early.
		end = t.Add(24 * time.Hour)
	}
	return start.UTC(), end.UTC()
}
