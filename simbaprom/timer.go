package simbaprom

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// timer has the series of a Micrometer timer: a count, a sum and a recent maximum.
type timer struct {
	count uint64
	sum   float64
	// peaks has the maximum of each of the latest minutes.
	peaks [3]struct {
		minute  int64
		seconds float64
	}
}

func minuteOf(t time.Time) int64 { return max(0, t.Unix()/60) }

func (t *timer) record(at time.Time, d time.Duration) {
	t.count++
	t.sum += d.Seconds()
	minute := minuteOf(at)
	peak := &t.peaks[minute%int64(len(t.peaks))]
	if peak.minute != minute {
		peak.minute, peak.seconds = minute, 0
	}
	peak.seconds = max(peak.seconds, d.Seconds())
}

func (m *metrics) timer(summary, maximum *prometheus.Desc, t *timer, labels ...string) {
	*m = append(*m, prometheus.MustNewConstSummary(summary, t.count, t.sum, nil, labels...))
	var seconds float64
	for _, peak := range t.peaks {
		if minuteOf(time.Now())-peak.minute < int64(len(t.peaks)) {
			seconds = max(seconds, peak.seconds)
		}
	}
	m.gauge(maximum, seconds, labels...)
}
