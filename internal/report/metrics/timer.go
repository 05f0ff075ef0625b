package metrics

import (
	"time"
)

// Timer has the series of a Micrometer timer: a count, a sum and a recent maximum.
type Timer struct {
	Count uint64
	Sum   float64
	// peaks has the maximum of each of the latest minutes.
	peaks [3]struct {
		minute  int64
		seconds float64
	}
}

func minuteOf(t time.Time) int64 { return max(0, t.Unix()/60) }

func (t *Timer) record(at time.Time, d time.Duration) {
	t.Count++
	t.Sum += d.Seconds()
	minute := minuteOf(at)
	peak := &t.peaks[minute%int64(len(t.peaks))]
	if peak.minute != minute {
		peak.minute, peak.seconds = minute, 0
	}
	peak.seconds = max(peak.seconds, d.Seconds())
}

// RecentMax is the longest of the last two to three minutes, in seconds.
func (t *Timer) RecentMax() (seconds float64) {
	for _, peak := range t.peaks {
		if minuteOf(time.Now())-peak.minute < int64(len(t.peaks)) {
			seconds = max(seconds, peak.seconds)
		}
	}
	return seconds
}
