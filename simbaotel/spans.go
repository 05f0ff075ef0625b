package simbaotel

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/simba-go/simba"
)

// spans keeps names out of a span's own, of which a tracing backend expects few.
func spans(tracer trace.Tracer) simba.Hook {
	return func(ctx context.Context, activity simba.Activity) (context.Context, func(simba.Outcome, error)) {
		ctx, span := tracer.Start(ctx, "simba."+string(activity.Type), trace.WithAttributes(attributesOf(activity)...))
		return ctx, func(outcome simba.Outcome, err error) {
			defer span.End()
			ended, failed := string(outcome), outcome == simba.OutcomeFailed
			if activity.Type == simba.ActivityWait {
				ended, failed = endOfWait(err)
			}
			if span.SetAttributes(attribute.String("simba.outcome", ended)); failed && err != nil {
				span.SetStatus(codes.Error, err.Error())
			}
		}
	}
}

// endOfWait takes neither a lock that is held nor a caller's cancellation for a failure.
func endOfWait(err error) (outcome string, failed bool) {
	switch {
	case err == nil:
		return "acquired", false
	case errors.Is(err, context.Canceled):
		return "cancelled", false
	case errors.Is(err, simba.ErrHeld):
		return "held", false
	}
	return "failed", true
}

func attributesOf(a simba.Activity) []attribute.KeyValue {
	all := []attribute.KeyValue{attribute.String("simba.name", a.Name), attribute.String("simba.kind", string(a.Kind))}
	if a.Shared {
		all = append(all, attribute.Bool("simba.shared", true))
	}
	if a.Kind == simba.KindGroup {
		all = append(all, attribute.String("simba.group", a.Group), attribute.Int("simba.partition", a.Partition))
	}
	if a.Token != 0 {
		all = append(all, attribute.Int64("simba.token", a.Token))
	}
	if !a.Tick.Time.IsZero() {
		all = append(all, attribute.String("simba.tick", a.Tick.Time.UTC().Format(time.RFC3339Nano)), attribute.Int("simba.attempt", a.Tick.Attempt))
	}
	if a.Tick.Triggered {
		all = append(all, attribute.Bool("simba.triggered", true))
	}
	return all
}
