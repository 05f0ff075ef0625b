package simbaotel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/report/metrics"
)

// bucketSeconds reach from a free lock to a nightly job. The default buckets are meant for milliseconds.
var bucketSeconds = []float64{0.001, 0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400}

// measure names each instrument so that a Prometheus exporter gives it the name that simbaprom does.
func measure(client *simba.Client, meter metric.Meter) (stop func(), err error) {
	timers, scraped := map[*metrics.Family]metric.Float64Histogram{}, map[*metrics.Family]metric.Float64Observable{}
	var observables []metric.Observable
	for _, f := range metrics.Families {
		var failure error
		switch name, help := "simba."+f.Name, metric.WithDescription(f.Help); f.Type {
		case metrics.Gauge:
			scraped[f], failure = meter.Float64ObservableGauge(name, help)
		case metrics.Counter:
			scraped[f], failure = meter.Float64ObservableCounter(name, help)
		case metrics.Timed:
			timers[f], failure = meter.Float64Histogram(name, help, metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(bucketSeconds...))
		}
		if err = errors.Join(err, failure); scraped[f] != nil {
			observables = append(observables, scraped[f])
		}
	}
	if err != nil {
		return nil, fmt.Errorf("simbaotel: %w", err)
	}
	recorder, unsubscribe := metrics.NewRecorder(client, func(f *metrics.Family, d time.Duration, labels ...string) {
		timers[f].Record(context.Background(), d.Seconds(), labelled(f, labels))
	})
	callback, err := meter.RegisterCallback(func(_ context.Context, out metric.Observer) error {
		for _, s := range recorder.Scrape() {
			if instrument := scraped[s.Family]; instrument != nil {
				out.ObserveFloat64(instrument, s.Value, labelled(s.Family, s.Labels))
			}
		}
		return nil
	}, observables...)
	if err != nil {
		unsubscribe()
		return nil, fmt.Errorf("simbaotel: %w", err)
	}
	return func() {
		unsubscribe()
		if err := callback.Unregister(); err != nil {
			otel.Handle(err)
		}
	}, nil
}

func labelled(f *metrics.Family, values []string) metric.MeasurementOption {
	attributes := make([]attribute.KeyValue, len(values))
	for i, value := range values {
		attributes[i] = attribute.String(f.Labels[i], value)
	}
	return metric.WithAttributes(attributes...)
}
