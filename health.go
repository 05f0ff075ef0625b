package simba

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/records/journal"
)

// HealthOption configures an election, a group, a set of jobs, or one run of any.
type HealthOption interface {
	ElectionOption
	GroupOption
	JobsOption
	RunOption
}

type healthPolicy struct {
	// check is a pointer so that handles stay comparable.
	check    *func(context.Context) error
	interval time.Duration
	failures int
}

var defaultHealthPolicy = healthPolicy{interval: engine.DefaultHealthInterval, failures: engine.DefaultHealthFailures}

// WithHealthCheck makes a hung leader step down. The check runs every 10 s while a term lasts, and has
// that long to return nil. After three failures in a row the node steps down as for failed work, from
// all of a group's partitions. Its context gives the term to [TermFrom].
func WithHealthCheck(check func(context.Context) error) HealthOption {
	return scheduleOption(func(s *roleSettings) {
		if s.health.check = nil; check != nil {
			s.health.check = &check
		}
	})
}

// WithHealthPolicy sets the interval of [WithHealthCheck], and how many failures in a row it takes.
func WithHealthPolicy(interval time.Duration, failures int) HealthOption {
	return scheduleOption(func(s *roleSettings) { s.health.interval, s.health.failures = interval, failures })
}

func (p healthPolicy) validate() error {
	if p.interval <= 0 || p.failures < 1 {
		return fmt.Errorf("health policy of %v and %d failures: both must be positive", p.interval, p.failures)
	}
	return nil
}

var errCheckHangs = errors.New("it did not return in time")

// watchHealth checks until the term's work is told to return. A check that hangs counts as failing
// again in each interval, and no other starts beside it.
func (r *role) watchHealth(ctx context.Context, t *Term) {
	policy := r.duty.health
	var result chan error
	for failures, wait := 0, policy.interval; sleep(ctx, wait); {
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, policy.interval)
		if result == nil {
			result = make(chan error, 1)
			go func(result chan<- error) { result <- protect(func() error { return (*policy.check)(limited) }) }(result)
		}
		err := errCheckHangs
		select {
		case err = <-result:
			result = nil
		case <-limited.Done():
		}
		cancel()
		if wait = policy.interval - time.Since(began); err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		event := t.event(EventHealthCheckFailed)
		event.Err = err
		t.client.events.publish(event)
		if failures++; failures == policy.failures {
			r.stepDownUnhealthy(t, fmt.Errorf("the health check failed %d times in a row: %w", failures, err))
			return
		}
	}
}

func (r *role) stepDownUnhealthy(t *Term, err error) {
	t.client.step(func() { r.duty.unhealthy = err })
	if t.lead != nil {
		run := t.newRun(time.Time{}, 0, 0)
		run.Outcome, run.Error = calendar.Failed, journal.Shorten(err)
		t.lead.journal.ended(run)
	}
	t.stepDownForFailure()
}
