package status

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("simba_store_"+name, help, labels, nil)
}

var (
	upMetric      = describe("up", "1 if the store could be read, else 0.")
	troubleMetric = describe("trouble", "1 for each kind of trouble that a name is in.", "name", "kind")
	nodesMetric   = describe("nodes", "Nodes that stand for the election, job or group.", "name")
	runsMetric    = describe("runs_total", "Runs of the job that have ended, and ticks that were missed.", "name", "outcome")
	successMetric = describe("last_success_timestamp_seconds", "When the job last completed, or 0.", "name")
	pausedMetric  = describe("paused", "1 while the job is paused, else 0.", "name")
	termsMetric   = describe("terms_total", "Terms of the election that have begun.", "name")
	lostMetric    = describe("lost_terms_total", "Terms of the election that were lost.", "name")
	drainedMetric = describe("host_drained", "1 for each host that is drained.", "host")
)

// Collector exports a status, which it reads at each scrape. That is nil if the store cannot be read.
type Collector func() *Status

// Describe implements prometheus.Collector.
func (Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{upMetric, troubleMetric, nodesMetric, runsMetric, successMetric, pausedMetric, termsMetric, lostMetric, drainedMetric} {
		out <- desc
	}
}

// series joins the partitions of a group under its name. No lock has a series.
type series struct {
	desc   *prometheus.Desc
	labels [2]string
}

// Collect implements prometheus.Collector.
func (read Collector) Collect(out chan<- prometheus.Metric) {
	s := read()
	if s == nil {
		out <- prometheus.MustNewConstMetric(upMetric, prometheus.GaugeValue, 0)
		return
	}
	out <- prometheus.MustNewConstMetric(upMetric, prometheus.GaugeValue, 1)
	for key, value := range s.series() {
		valueType, labels := prometheus.GaugeValue, key.labels[:1]
		if key.desc == runsMetric || key.desc == termsMetric || key.desc == lostMetric {
			valueType = prometheus.CounterValue
		}
		if key.labels[1] != "" {
			labels = key.labels[:]
		}
		// A name that another program has stored may not be UTF-8.
		if metric, err := prometheus.NewConstMetric(key.desc, valueType, value, labels...); err == nil {
			out <- metric
		}
	}
}

func (s *Status) series() map[series]float64 {
	values := map[series]float64{}
	of := func(desc *prometheus.Desc, name string) series { return series{desc, [2]string{name}} }
	for _, t := range s.Troubles {
		if t.Kind == Damaged {
			t.Operated = "" // It may be a lock's.
		}
		values[series{troubleMetric, [2]string{t.Operated, string(t.Kind)}}] = 1
	}
	for _, e := range s.Elections {
		if values[of(nodesMetric, e.Name)] = float64(len(e.Standbys)); e.Leader != nil {
			values[of(nodesMetric, e.Name)]++
		}
		values[of(termsMetric, e.Name)], values[of(lostMetric, e.Name)] = float64(e.Totals.Terms), float64(e.Totals.LostTerms)
	}
	for _, g := range s.Groups {
		values[of(nodesMetric, g.Name)] = float64(len(g.Members) + len(g.Waiting))
	}
	for _, host := range s.DrainedHosts {
		values[of(drainedMetric, host.Host)] = 1
	}
	for _, j := range s.Jobs {
		if values[of(pausedMetric, j.Operated)] = 0; j.Pause != nil {
			values[of(pausedMetric, j.Operated)] = 1
		}
		var succeeded float64
		if j.LastSuccess != nil {
			succeeded = float64(j.LastSuccess.UnixMilli()) / 1000
		}
		if earliest, seen := values[of(successMetric, j.Operated)]; !seen || succeeded < earliest {
			values[of(successMetric, j.Operated)] = succeeded
		}
		if j.Totals == nil {
			continue
		}
		// Any deploy cuts off the run of a fixed delay or rate, and the next term begins with another.
		cutOff := calendar.Interrupted
		if j.Kind == journal.Fixed {
			cutOff = "cancelled"
		}
		for outcome, count := range map[calendar.Outcome]int64{
			calendar.Completed: j.Totals.Completed, calendar.Failed: j.Totals.Failed, cutOff: j.Totals.Interrupted, calendar.NotRun: j.Totals.Missed,
		} {
			values[series{runsMetric, [2]string{j.Operated, string(outcome)}}] += float64(count)
		}
	}
	return values
}
