package simba

import (
	"context"
	"slices"

	"github.com/simba-go/simba/internal/engine"
)

// role is the client's side of one run of an election, lock or group. Its
// fields are guarded by the client's lock.
type role struct {
	engine.Role
	client *Client
	end    ending
	origin context.Context // the caller's
	// begin, if set, starts the work of a new term, under the client's lock.
	begin func(*Term)

	terms   []*Term // by partition
	decided signal  // it has had a term, or never will
	held    LockTerm
	fatal   error // why the role stopped itself

	duty *duty // nil for a plain lock
}

func (c *Client) newRole(ctx context.Context, spec engine.Role) *role {
	r := &role{Role: spec, client: c, origin: ctx}
	r.Runner, r.terms = r, make([]*Term, max(spec.Partitions, 1))
	return r
}

// values is the parent of its terms' contexts. It never ends.
func (r *role) values() context.Context { return context.WithoutCancel(r.origin) }

func (r *role) start() (err error) {
	r.client.step(func() { err = r.startLocked() })
	return err
}

func (r *role) startLocked() error {
	c := r.client
	err := c.engine.Start(&r.Role)
	if err == nil && r.Kind == engine.Election {
		c.elections[r.Name] = append(c.elections[r.Name], r)
	}
	return named(r.Name, err)
}

func (r *role) stop() {
	r.client.step(func() { r.client.engine.Stop(&r.Role) })
}

// abort stops the role for a fault that contending again would not mend.
func (r *role) abort(err error) {
	r.client.step(func() {
		r.fatal = err
		r.client.engine.Stop(&r.Role)
	})
}

// Notify implements engine.Runner.
func (r *role) Notify(n engine.Notice) {
	switch n.Kind {
	case engine.Elected:
		t := &Term{core: n.Term, client: r.client, role: r}
		r.terms[n.Term.Partition()], t.lead = t, r.duty.newLead(t)
		if r.Kind == engine.Lock {
			r.held = LockTerm{t}
		}
		if r.begin != nil {
			r.begin(t)
		}
		r.decided.fire()
	case engine.OrdersChanged:
		for _, t := range r.terms {
			if t != nil {
				nudge(t.lead.orders)
			}
		}
	case engine.Finishing:
		r.terms[n.Term.Partition()].lead.beginFinish()
	case engine.Draining:
		r.terms[n.Term.Partition()].drain()
	case engine.Revoked:
		r.terms[n.Term.Partition()].revoke()
		r.terms[n.Term.Partition()] = nil
	case engine.Refused:
		r.fatal = r.waitError(*n.WaitCause)
	case engine.Drained:
		r.end.drain(n.TimedOut)
		r.decided.fire()
	case engine.Finished:
		r.end.finished.fire()
		r.forgetIfOver()
	}
}

// launch runs a term's work on a goroutine of its own, and tells the engine
// when it has returned. The context ends with a drain or a loss.
func (r *role) launch(parent context.Context, t *Term, work func(context.Context)) {
	c := r.client
	ctx, cancel := context.WithCancelCause(t.heldIn(parent))
	t.stopWork = cancel
	r.end.countWork(r, +1)
	c.end.countWork(r, +1)
	if r.duty != nil && r.duty.health.check != nil {
		r.duty.unhealthy = nil
		go r.watchHealth(ctx, t)
	}
	go func() {
		defer cancel(nil)
		defer c.step(func() {
			r.end.countWork(r, -1)
			c.end.countWork(r, -1)
			c.engine.WorkDone(t.core)
			r.forgetIfOver()
		})
		if t.lead != nil {
			defer t.closeJournal(ctx)
		} else if r.duty != nil && r.duty.health.check != nil {
			defer func() { <-ctx.Done() }() // The check goes on if the work returns early.
		}
		work(ctx)
	}()
}

func (r *role) forgetIfOver() {
	if r.Kind != engine.Election || r.end.works > 0 || !r.end.finished.fired() {
		return
	}
	if r.duty.onFinished != nil {
		r.duty.onFinished()
	}
	elections := r.client.elections
	elections[r.Name] = slices.DeleteFunc(slices.Clone(elections[r.Name]), func(each *role) bool { return each == r })
	if len(elections[r.Name]) == 0 {
		delete(elections, r.Name)
	}
}

// setWork gives the role work for each term.
func (r *role) setWork(work func(context.Context, *Term)) {
	r.begin = func(t *Term) {
		r.launch(r.values(), t, func(ctx context.Context) { work(ctx, t) })
	}
}

// run contends until ctx ends or the role is stopped, with work for each term.
func (r *role) run(ctx context.Context, work func(context.Context, *Term)) error {
	if ctx.Err() != nil {
		return nil
	}
	r.setWork(work)
	if err := r.start(); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		r.stop()
	case <-r.client.await(&r.end.drained):
	}
	if err := r.wait(); err != nil {
		return err
	}
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	if r.fatal == nil && r.client.closing && ctx.Err() == nil {
		return named(r.Name, ErrClosed)
	}
	return r.fatal
}

func (r *role) wait() error {
	return named(r.Name, r.client.awaitEnding(context.Background(), &r.end))
}
