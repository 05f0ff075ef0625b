// Package simbaprom exports a client's metrics to Prometheus, under the names that
// Micrometer gives those of Simba 5 for the JVM. docs/monitoring.md lists them, and
// alerts.yml in this directory has alert rules.
//
// No label holds the name of a lock, and only a group's first 128 partitions have series
// of their own. So the series follow the elections and groups that are running.
package simbaprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/report/metrics"
)

// descriptions has a timer's own, and then that of its maximum.
var descriptions = func() map[*metrics.Family][]*prometheus.Desc {
	all := map[*metrics.Family][]*prometheus.Desc{}
	for _, f := range metrics.Families {
		describe := func(suffix, help string) {
			all[f] = append(all[f], prometheus.NewDesc("simba_"+f.Name+suffix, help, f.Labels, nil))
		}
		switch f.Type {
		case metrics.Gauge:
			describe("", f.Help)
		case metrics.Counter:
			describe("_total", f.Help)
		case metrics.Timed:
			describe("_seconds", f.Help)
			describe("_seconds_max", "The longest of the last few minutes.")
		}
	}
	return all
}()

// collector has no recorder for a nil client.
type collector struct{ recorder *metrics.Recorder }

// New returns a collector for a client. A scrape never calls the store. For a nil
// client, as when Simba is switched off, it collects nothing.
//
// Call New before starting the client's work. The session, leadership, lock and
// partition gauges are read at each scrape, but the rest comes from events, and
// those before the call are not seen.
//
// To register several clients, tell them apart with [prometheus.WrapRegistererWith].
func New(client *simba.Client) prometheus.Collector {
	if client == nil {
		return &collector{}
	}
	recorder, _ := metrics.NewRecorder(client, nil)
	return &collector{recorder}
}

func (*collector) Describe(out chan<- *prometheus.Desc) {
	for _, ofFamily := range descriptions {
		for _, description := range ofFamily {
			out <- description
		}
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	if c.recorder == nil {
		return
	}
	for _, s := range c.recorder.Scrape() {
		switch described := descriptions[s.Family]; s.Family.Type {
		case metrics.Gauge:
			out <- prometheus.MustNewConstMetric(described[0], prometheus.GaugeValue, s.Value, s.Labels...)
		case metrics.Counter:
			out <- prometheus.MustNewConstMetric(described[0], prometheus.CounterValue, s.Value, s.Labels...)
		case metrics.Timed:
			out <- prometheus.MustNewConstSummary(described[0], s.Timer.Count, s.Timer.Sum, nil, s.Labels...)
			out <- prometheus.MustNewConstMetric(described[1], prometheus.GaugeValue, s.Timer.RecentMax(), s.Labels...)
		}
	}
}
