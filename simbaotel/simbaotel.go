// Package simbaotel reports a client's waits and runs to OpenTelemetry: a span for each, in the
// caller's trace, and the metrics that package simbaprom has. docs/monitoring.md lists both.
//
// A span has the name of its lock as an attribute. No metric does.
package simbaotel

import (
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/simba-go/simba"
)

const scope = "github.com/simba-go/simba/simbaotel"

// Option configures [Instrument].
type Option func(*providers)

type providers struct {
	traces  trace.TracerProvider
	metrics metric.MeterProvider
}

// WithTracerProvider replaces the global provider, unless p is nil.
func WithTracerProvider(p trace.TracerProvider) Option {
	return func(to *providers) {
		if p != nil {
			to.traces = p
		}
	}
}

// WithMeterProvider replaces the global provider, unless p is nil.
func WithMeterProvider(p metric.MeterProvider) Option {
	return func(to *providers) {
		if p != nil {
			to.metrics = p
		}
	}
}

// Instrument reports on a client until stop is called. Call it before starting the client's work.
// It never calls the store. For a nil client, as when Simba is switched off, it reports nothing.
//
// Two clients need a meter provider each, since their series have the same attributes.
func Instrument(client *simba.Client, opts ...Option) (stop func(), _ error) {
	if client == nil {
		return func() {}, nil
	}
	to := providers{otel.GetTracerProvider(), otel.GetMeterProvider()}
	for _, opt := range opts {
		if opt != nil {
			opt(&to)
		}
	}
	stopMetrics, err := measure(client, to.metrics.Meter(scope))
	if err != nil {
		return nil, err
	}
	stopSpans := client.AddHook(spans(to.traces.Tracer(scope)))
	return func() { stopSpans(); stopMetrics() }, nil
}
