package simba

import (
	"context"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/records/control"
)

// PauseOption configures [Job.Pause].
type PauseOption func(*pauseSettings)

type pauseSettings struct {
	length *time.Duration
	reason string
}

// PauseFor makes the pause end by itself after d.
func PauseFor(d time.Duration) PauseOption { return func(s *pauseSettings) { s.length = &d } }

// PauseReason says why, for whoever looks at the job. It takes up to 500 bytes.
func PauseReason(text string) PauseOption { return func(s *pauseSettings) { s.reason = text } }

const maxPauseReason = 500

// Pause keeps the job's runs from starting until [Job.Resume]. It returns when each holder of the job
// has acknowledged that, or its term has ended. From then on no run starts on any node, by a
// tick, a trigger or [Lock.Once]. One in progress finishes.
//
// If a holder would ignore it, the error matches [ErrNotObeyed]. If ctx ends during the wait, the
// pause stands all the same.
func (j *Job) Pause(ctx context.Context, opts ...PauseOption) error {
	s := applyEach(pauseSettings{}, opts)
	switch {
	case s.length != nil && *s.length <= 0:
		return named(j.name, fmt.Errorf("a pause of %v: must be positive", *s.length))
	case len(s.reason) > maxPauseReason:
		return named(j.name, fmt.Errorf("a reason of %d bytes is over the limit of %d", len(s.reason), maxPauseReason))
	}
	f, err := j.findScheduled(ctx)
	if err != nil {
		return err
	}
	err = f.change(ctx, func(c *control.Control, now time.Time) error {
		pause := &control.Pause{ID: newControlVersion(), Since: now, Reason: s.reason}
		if c.Pause.Holds(now) {
			pause.Since = c.Pause.Since
		}
		if c.Pause = pause; s.length != nil {
			pause.Until = now.Add(*s.length)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return f.awaitAcknowledgements(ctx)
}

// awaitAcknowledgements needs none for a term that begins after the pause was written, since each
// reads the controls after its grant.
func (f *foundJob) awaitAcknowledgements(ctx context.Context) error {
	var earlier map[string]int64
	return f.await(ctx, "its holder to acknowledge the pause, which stands", func() (bool, error) {
		c, now, err := f.readControl(ctx)
		if err != nil || !c.Pause.Holds(now) {
			return true, err // It has been resumed, or its time is up.
		}
		if c.Count != nil && c.Count.Partitions != f.partitions {
			return true, nil // No term of the old count is left.
		}
		holders, err := f.obedientHolders(ctx)
		if err != nil {
			return false, err
		}
		if earlier == nil {
			earlier = map[string]int64{}
			for name, holder := range holders {
				earlier[name] = holder.Token
			}
		}
		for name, holder := range holders {
			if !holder.Shared && holder.Token == earlier[name] && !c.Pause.WasHeardBy(holder.Session) {
				return false, nil
			}
		}
		return true, nil
	})
}

// IsPaused asks the store whether the job is. That is false for a job that it does not know.
func (j *Job) IsPaused(ctx context.Context) (bool, error) {
	o, err := j.client.operate(ctx, control.Subject{Name: j.name})
	if err != nil {
		return false, err
	}
	c, now, err := o.readControl(ctx)
	return control.Orders{Pause: c.Pause, Damage: c.Damage, Now: now}.Paused(), err
}

// Resume ends a pause, if there is one. The ticks that came meanwhile are not caught up.
func (j *Job) Resume(ctx context.Context) error {
	f, err := j.find(ctx)
	if err != nil {
		return err
	}
	err = f.change(ctx, func(c *control.Control, now time.Time) error {
		if !c.Pause.Holds(now) && c.Damage == nil {
			return errUnchanged
		}
		ended := &control.Pause{Since: now, Until: now, Resumed: true}
		if c.Pause != nil {
			ended.ID, ended.Since = c.Pause.ID, c.Pause.Since
		}
		c.Pause = ended
		return nil
	})
	return err
}
