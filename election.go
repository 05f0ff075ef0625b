package simba

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/simba-go/simba/internal/engine"
)

// Election picks one leader among the clients that run it under one name. It is
// a cheap handle: those of one client and name all refer to the same election.
type Election struct {
	client   *Client
	name     string
	settings roleSettings
}

// Election returns a handle, and does not contend yet. A bad name is reported by
// the handle's methods.
func (c *Client) Election(name string, opts ...ElectionOption) *Election {
	return &Election{client: c, name: name, settings: applyOptions(c.roleSettings(), opts)}
}

func (c *Client) roleSettings() roleSettings { return c.settings.roles }

func (e *Election) newRole(ctx context.Context, style engine.Style, schedule *Schedule, opts []RunOption) (*role, error) {
	s := applyOptions(e.settings, opts)
	if err := cmp.Or(ValidateName(e.name), named(e.name, s.validate())); err != nil {
		return nil, err
	}
	r := e.client.newRole(ctx, engine.Role{Kind: engine.Election, Style: style, Name: e.name, DrainTimeout: s.drain})
	r.giveDuty(s, schedule)
	return r, nil
}

// Run contends until ctx ends, and calls work once for each term won. It stands
// again after every loss. Work that returns nil keeps the term. Work that fails
// or panics is reported, and the node steps down with a growing cooldown.
//
// When ctx ends, or after [Election.Stop], Run drains the work, releases the
// lease and returns nil. It returns [ErrDrainTimeout] if the work did not return
// in time, and [ErrClosed] if the client was closed.
func (e *Election) Run(ctx context.Context, work Work, opts ...RunOption) error {
	if work == nil {
		return named(e.name, errNilWork)
	}
	r, err := e.newRole(ctx, engine.Work, nil, opts)
	if err != nil {
		return err
	}
	return r.run(ctx, r.lead(work))
}

// Schedule is like [Election.Run], but the leader calls work again and again, by
// the schedule. Runs never overlap, and the schedule goes on after a failed one.
// A stop leaves a calendar's run alone for a while: see [WithFinishTimeout].
func (e *Election) Schedule(ctx context.Context, schedule Schedule, work Work, opts ...RunOption) error {
	if err := schedule.check(e.name, work != nil); err != nil {
		return err
	}
	r, err := e.newRole(ctx, engine.Work, &schedule, opts)
	if err != nil {
		return err
	}
	return r.run(ctx, r.lead(work))
}

// Callbacks hear of each term of an election, one call at a time and none
// dropped. Either may be nil.
type Callbacks struct {
	// OnElected may return at once, or block until the term is done. If it
	// panics, that is reported and the node steps down.
	OnElected func(t *Term)
	// OnRevoked follows each OnElected exactly once, after that has returned and
	// the term has ended. On a stop or step-down the lease is released only when
	// it has returned, or after the drain timeout.
	OnRevoked func(t *Term, reason Reason)

	_ struct{} // Fields must be named, so that more can be added.
}

// Start contends in the background, until [Election.Stop] or the client closes.
func (e *Election) Start(callbacks Callbacks, opts ...RunOption) error {
	r, err := e.newRole(context.Background(), engine.Callbacks, nil, opts)
	if err != nil {
		return err
	}
	r.begin = func(t *Term) {
		r.launch(r.values(), t, func(context.Context) {
			if callbacks.OnElected != nil {
				t.callBack(func() { callbacks.OnElected(t) })
			}
			<-t.Done()
			if callbacks.OnRevoked != nil {
				t.callBack(func() { callbacks.OnRevoked(t, t.Reason()) })
			}
		})
	}
	return r.start()
}

func (t *Term) callBack(callback func()) {
	if err := protect(func() error { callback(); return nil }); err != nil {
		event := t.event(EventWorkCompleted)
		event.Outcome, event.Err = OutcomeFailed, err
		t.client.events.publish(event)
		t.stepDownForFailure()
	}
}

// Stop ends this client's part in the election, however it was started, and
// releases the lease. After it has returned nil, no callback or work runs.
//
// The context limits the wait and the finish timeout, but not the drain. Called from a callback or the work, Stop
// would wait for itself: it returns [ErrDrainTimeout] after the drain timeout, or
// at once with a context that has ended. With no drain timeout and a context that
// cannot end, any caller gets that error after one lease, while the drain goes on.
func (e *Election) Stop(ctx context.Context) error {
	if err := ValidateName(e.name); err != nil {
		return err
	}
	var roles []*role
	e.client.step(func() {
		roles = e.client.elections[e.name]
		for _, r := range roles {
			e.client.engine.Stop(&r.Role)
		}
	})
	defer e.client.hurryAfter(ctx, func() {
		for _, r := range roles {
			e.client.engine.Hurry(&r.Role)
		}
	})
	var err error
	for _, r := range roles {
		err = errors.Join(err, named(e.name, e.client.awaitStop(ctx, &r.end)))
	}
	return err
}

// StepDown drains and releases the term, if there is one, and keeps this client
// from contending until a cooldown after that. It never blocks, and does nothing
// unless the election is running.
func (e *Election) StepDown(cooldown time.Duration) {
	e.client.stepDown(engine.Election, e.name, cooldown)
}

func (c *Client) stepDown(kind engine.Kind, name string, cooldown time.Duration) {
	c.step(func() {
		if r := c.engine.Running(kind, name); r != nil {
			c.engine.StepDown(r, cooldown)
		}
	})
}

// Leader asks the store who holds the name, and reports false if nobody does.
// It does not contend.
func (e *Election) Leader(ctx context.Context) (Holder, bool, error) {
	if err := ValidateName(e.name); err != nil {
		return Holder{}, false, err
	}
	return e.client.readHolder(ctx, e.name)
}
