package simba

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/simba-go/simba/internal/engine/calendar"
	"github.com/simba-go/simba/internal/names"
	"github.com/simba-go/simba/internal/records/control"
	"github.com/simba-go/simba/internal/records/journal"
)

// TriggerOption configures [Job.Trigger].
type TriggerOption func(*triggerSettings)

type triggerSettings struct {
	tick time.Time
	wait bool
}

// AtTick makes the run a repeat of a past tick of the job's calendar, which [TickFrom] then gives.
func AtTick(tick time.Time) TriggerOption { return func(s *triggerSettings) { s.tick = tick.UTC() } }

// WaitForRun makes [Job.Trigger] wait for the run, or for that of each partition. Unless all
// complete, the error matches [ErrRunFailed] and says why.
func WaitForRun() TriggerOption { return func(s *triggerSettings) { s.wait = true } }

// Trigger asks the job's leader for one run, or each partition's owner. It starts once no other run
// of the job is in progress, and at most once, whoever leads by then. The schedule's own ticks stay as they were.
//
// It fails with [ErrPaused] during a pause, and with [ErrNotObeyed] if no node stands for the job,
// or its leader would ignore it. Up to 16 triggers can wait, each for a day.
func (j *Job) Trigger(ctx context.Context, opts ...TriggerOption) error {
	s := applyEach(triggerSettings{}, opts)
	f, err := j.findScheduled(ctx)
	if err == nil {
		err = f.checkTrigger(ctx, s.tick)
	}
	if err != nil {
		return err
	}
	var id int64
	err = f.change(ctx, func(c *control.Control, now time.Time) error {
		if c.Damage != nil || c.Pause.Holds(now) {
			return named(j.name, errors.Join(ErrPaused, c.Damage))
		}
		records, err := f.readTriggers(ctx)
		if err != nil {
			return err
		}
		least, most := int64(math.MaxInt64), int64(0)
		for _, record := range records {
			least, most = min(least, record.Handled()), max(most, record.Handled())
		}
		c.Triggers = control.WithTrigger(c.Triggers, least, control.Trigger{ID: most + 1, Tick: s.tick, Partitions: f.partitions}, now)
		if id = c.Triggers[len(c.Triggers)-1].ID; len(c.Triggers) > control.MaxTriggers {
			return named(j.name, fmt.Errorf("%d triggers are waiting for their runs already", control.MaxTriggers))
		}
		return nil
	})
	switch {
	case err != nil || !s.wait && s.tick.IsZero():
		return err
	case !s.wait:
		return f.awaitRefusal(ctx, id)
	}
	return f.await(ctx, "the run, which is still asked for", func() (bool, error) { return f.lookAtRun(ctx, id) })
}

// awaitRefusal gives an idle leader a moment to say that the time is no tick, which only its calendar knows.
func (f *foundJob) awaitRefusal(ctx context.Context, id int64) (refusal error) {
	ctx, cancel := context.WithTimeout(ctx, firstNoteWait)
	defer cancel()
	_ = f.await(ctx, "", func() (bool, error) {
		records, err := f.readTriggers(ctx)
		for _, record := range records {
			if at := slices.IndexFunc(record, func(t calendar.Triggered) bool { return t.ID == id }); at >= 0 {
				if record[at].Outcome == calendar.NotRun {
					refusal = named(f.name, runFailure(record[at]))
				}
				return true, nil
			}
		}
		return false, err
	})
	return refusal
}

func (f *foundJob) checkTrigger(ctx context.Context, tick time.Time) error {
	switch {
	case tick.IsZero():
	case f.kind == journal.Fixed:
		return named(f.name, errors.New("a fixed delay or rate has no tick to repeat"))
	case tick.After(f.now):
		return named(f.name, fmt.Errorf("the tick at %s is still to come, and only a past one can be repeated", tick.Format(time.RFC3339)))
	}
	nodes, err := f.readNodes(ctx)
	switch {
	case err != nil || len(nodes.Members) > 0:
		return err
	case f.kind == journal.Once:
		return named(f.name, fmt.Errorf("it runs only when something else, such as cron, starts it: %w", ErrNotObeyed))
	}
	return named(f.name, fmt.Errorf("no node stands for it: %w", ErrNotObeyed))
}

func (f *foundJob) readTriggers(ctx context.Context) ([]calendar.TriggerRecord, error) {
	states, err := f.readSlot(ctx, names.TriggerSlot)
	records := make([]calendar.TriggerRecord, len(states))
	for i, state := range states {
		if records[i], err = calendar.DecodeTriggers(state.Value); err != nil {
			return nil, &UnavailableError{Name: f.leases[i], Err: err}
		}
	}
	return records, err
}

// lookAtRun reports whether every lease's run has ended. A claim was cut off if it is open both
// before and after a read of the holders that does not show its term.
func (f *foundJob) lookAtRun(ctx context.Context, id int64) (bool, error) {
	before, err := f.readTriggers(ctx)
	if err != nil {
		return false, err
	}
	holders, err := f.obedientHolders(ctx)
	if err != nil {
		return false, err
	}
	records, err := f.readTriggers(ctx)
	if err != nil {
		return false, err
	}
	var failures []error
	for i, record := range records {
		at := slices.IndexFunc(record, func(t calendar.Triggered) bool { return t.ID == id })
		switch lease := f.leases[i]; {
		case record.Handled() < id:
			return false, f.checkStillAsked(ctx, id)
		case at < 0:
			failures = append(failures, named(lease, fmt.Errorf("%w: its outcome is no longer known", ErrRunFailed)))
		case record[at].Outcome == calendar.Running && (holders[names.Stored(lease)].Token == record[at].Token || !slices.Contains(before[i], record[at])):
			return false, nil
		case record[at].Outcome != calendar.Completed:
			failures = append(failures, named(lease, runFailure(record[at])))
		}
	}
	return true, errors.Join(failures...)
}

func runFailure(t calendar.Triggered) error {
	how := map[calendar.Outcome]string{calendar.Failed: "it failed", calendar.NotRun: "it did not start"}[t.Outcome]
	if how == "" {
		return fmt.Errorf("%w: it was cut off", ErrRunFailed)
	}
	return fmt.Errorf("%w: %s: %s", ErrRunFailed, how, t.Error)
}

// checkStillAsked fails if no leader will ever claim the trigger.
func (f *foundJob) checkStillAsked(ctx context.Context, id int64) error {
	c, now, err := f.readControl(ctx)
	waits := func(t control.Trigger) bool {
		return t.ID >= id && !t.HasLapsed(now) && (c.Count == nil || c.Count.Partitions == t.Partitions)
	}
	if err == nil && !slices.ContainsFunc(c.Triggers, waits) {
		return named(f.name, fmt.Errorf("%w: nobody started it, and it is no longer asked for", ErrRunFailed))
	}
	return err
}
