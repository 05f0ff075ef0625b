package simbaotel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/report/metrics"
	"github.com/simba-go/simba/simbaotel"
)

func Example() {
	client, err := simba.New(memory.New())
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	stop, err := simbaotel.Instrument(client) // to the global providers
	fmt.Println(err)
	stop()
	// Output: <nil>
}

// rig has an instrumented client, and a rival that is not.
type rig struct {
	*testing.T
	client, rival *simba.Client
	tracer        trace.Tracer
	spans         *tracetest.SpanRecorder
	reader        *sdkmetric.ManualReader
	stop          func()
}

func instrumented(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, store := &rig{T: t, spans: tracetest.NewSpanRecorder(), reader: sdkmetric.NewManualReader()}, memory.New()
		var err error
		for _, client := range []**simba.Client{&r.client, &r.rival} {
			if *client, err = simba.New(store, simba.WithLogger(slog.New(slog.DiscardHandler))); err != nil {
				t.Fatal(err)
			}
			defer (*client).Close()
		}
		traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
		r.tracer = traces.Tracer("test")
		r.stop, err = simbaotel.Instrument(r.client, simbaotel.WithTracerProvider(traces), simbaotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))))
		if err != nil {
			t.Fatal(err)
		}
		test(r)
	})
}

func (r *rig) holdFor(name string, d time.Duration) {
	held, err := r.rival.Lock(name).Acquire(r.Context())
	if err != nil {
		r.Fatal(err)
	}
	time.AfterFunc(d, func() { _ = held.Close() })
}

func encoded(attributes ...attribute.KeyValue) string {
	set := attribute.NewSet(attributes...)
	return set.Encoded(attribute.DefaultEncoder())
}

func (r *rig) span(name string, attributes ...string) sdktrace.ReadOnlySpan {
	r.Helper()
	synctest.Wait()
	var others []string
	for _, span := range r.spans.Ended() {
		has := strings.Split(encoded(span.Attributes()...), ",")
		if span.Name() == name && !slices.ContainsFunc(attributes, func(wanted string) bool { return !slices.Contains(has, wanted) }) {
			return span
		}
		others = append(others, fmt.Sprintln(span.Name(), has))
	}
	r.Fatalf("no span %s with %v among\n%s", name, attributes, others)
	return nil
}

// series has a histogram's sum, and the value of anything else.
func (r *rig) series() map[string]float64 {
	synctest.Wait()
	var collected metricdata.ResourceMetrics
	if err := r.reader.Collect(r.Context(), &collected); err != nil {
		r.Fatal(err)
	}
	all := map[string]float64{}
	for _, ofScope := range collected.ScopeMetrics {
		for _, m := range ofScope.Metrics {
			var points []metricdata.DataPoint[float64]
			switch data := m.Data.(type) {
			case metricdata.Gauge[float64]:
				points = data.DataPoints
			case metricdata.Sum[float64]:
				points = data.DataPoints
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					points = append(points, metricdata.DataPoint[float64]{Attributes: p.Attributes, Value: p.Sum})
				}
			}
			for _, p := range points {
				all[m.Name+"{"+encoded(p.Attributes.ToSlice()...)+"}"] = p.Value
			}
		}
	}
	return all
}

func length(span sdktrace.ReadOnlySpan) time.Duration { return span.EndTime().Sub(span.StartTime()) }

func TestAWaitAndItsWorkAreInTheCallersTrace(t *testing.T) {
	instrumented(t, func(r *rig) {
		r.holdFor("order/123", 400*time.Millisecond)
		ctx, request := r.tracer.Start(r.Context(), "request")
		err := r.client.Lock("order/123").Do(ctx, func(ctx context.Context, _ *simba.Term) error {
			_, query := r.tracer.Start(ctx, "query")
			time.Sleep(time.Second)
			query.End()
			return nil
		})
		if request.End(); err != nil {
			r.Fatal(err)
		}
		wait := r.span("simba.wait", "simba.name=order/123", "simba.kind=lock", "simba.outcome=acquired")
		work := r.span("simba.work", "simba.name=order/123", "simba.token=2", "simba.outcome=completed")
		if !wait.Parent().Equal(request.SpanContext()) || !work.Parent().Equal(request.SpanContext()) || !r.span("query").Parent().Equal(work.SpanContext()) {
			r.Error("the spans are not nested as the calls were")
		}
		if length(wait) != 400*time.Millisecond || length(work) != time.Second {
			r.Errorf("the wait took %v, and the work %v", length(wait), length(work))
		}
		all := r.series()
		if all["simba.lock_wait{outcome=acquired}"] != 0.4 || all["simba.work{name=,outcome=completed}"] != 1 || strings.Contains(fmt.Sprint(all), "order") {
			r.Error(all)
		}
	})
}

func TestOnlyAFailureIsAnError(t *testing.T) {
	instrumented(t, func(r *rig) {
		r.holdFor("busy", 3*time.Second)
		_, timedOut := r.client.Lock("busy").Acquire(r.Context(), simba.MaxWait(time.Second))
		failed := r.client.Lock("free").Do(r.Context(), func(context.Context, *simba.Term) error { return errors.New("no funds") })
		if !errors.Is(timedOut, simba.ErrHeld) || failed == nil {
			r.Fatal(timedOut, failed)
		}
		if wait := r.span("simba.wait", "simba.name=busy", "simba.outcome=held"); wait.Status().Code == codes.Error {
			r.Errorf("a lock that is held is the error %v", wait.Status())
		}
		if status := r.span("simba.work", "simba.outcome=failed").Status(); status.Code != codes.Error || !strings.Contains(status.Description, "no funds") {
			r.Errorf("failed work has the status %v", status)
		}
		if all := r.series(); all["simba.lock_wait{outcome=gave_up}"] != 1 {
			r.Error(all)
		}
	})
}

func TestAScheduleHasItsSpansAndEveryMetric(t *testing.T) {
	instrumented(t, func(r *rig) {
		go r.client.Group("billing", 2).Schedule(r.Context(), simba.Every(time.Minute), func(context.Context, *simba.Term, int) error { return nil }) //nolint:errcheck // ends with the client
		if err := r.client.Lock("any").Do(r.Context(), func(context.Context, *simba.Term) error { return nil }); err != nil {
			r.Fatal(err)
		}
		time.Sleep(90 * time.Second)
		r.span("simba.work", "simba.name=billing.1", "simba.group=billing", "simba.partition=1", "simba.tick=2000-01-01T00:01:00Z", "simba.attempt=1")
		all := r.series()
		for _, f := range metrics.Families {
			if !strings.Contains(fmt.Sprint(all), "simba."+f.Name+"{") {
				r.Errorf("%s has no series", f.Name)
			}
		}
		if all["simba.partitions_held{name=billing}"] != 2 || all["simba.leadership{name=billing.1}"] != 1 || all["simba.revocations{kind=lock,reason=stopped}"] != 1 {
			r.Error(all)
		}

		r.stop()
		ended := len(r.spans.Ended())
		time.Sleep(time.Minute)
		if _, still := r.series()["simba.partitions_held{name=billing}"]; still || len(r.spans.Ended()) != ended {
			r.Error("it goes on reporting after its stop")
		}
	})
}

func TestANilClientReportsNothing(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	stop, err := simbaotel.Instrument(nil, simbaotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	var collected metricdata.ResourceMetrics
	if err := errors.Join(err, reader.Collect(t.Context(), &collected)); err != nil || len(collected.ScopeMetrics) > 0 {
		t.Fatal(err, collected)
	}
	stop()
}
