package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/simba-go/simba/backend"
)

const (
	keepAlives  = 3
	scratchSlot = "doctor"
	leasesOnly  = "leases work, but checkpoints and calendar schedules do not: "
	// maxSkew is the difference of clocks that is worth a warning.
	maxSkew = time.Second
	// hintPatience, with some round trips, is how long a hint may take.
	hintPatience = 3 * time.Second
)

var notTried = Finding{Unknown, "the trial did not get this far", "Deal with the checks that failed."}

// trial is one session's use of the scratch name.
type trial struct {
	examination
	session   backend.Session
	abilities backend.Abilities
	lease     backend.Lease
	notified  chan backend.Hint

	roundTrips               []time.Duration
	privileges, hints, clock Finding
}

type step struct {
	what string
	do   func(context.Context) error
}

func (e examination) try(ctx context.Context) *trial {
	t := &trial{examination: e, notified: make(chan backend.Hint, 64), hints: notTried, clock: notTried}
	t.privileges = fine("this account can open a session, take, renew and release a lease, join a group and store state")
	err := t.run(ctx,
		step{"open a session", t.open},
		step{"take a lease", t.acquire},
		step{"join a group", t.join},
		step{"renew the session", t.keepAlive},
		step{"store state", t.useState},
		step{"leave a group", t.leave},
		step{"release a lease", t.release},
		// In SQL the first grant is an INSERT and the second an UPDATE, which needs another right.
		step{"take a lease again", t.acquire},
		step{"wait in a queue", t.useQueue},
	)
	if t.session != nil {
		err = cmp.Or(err, t.run(ctx, step{"close a session", t.session.Close}))
		if left := t.run(ctx, step{"delete the record of " + t.scratch, t.forget}); left != nil {
			t.privileges = worst(t.privileges, Finding{Warn, left.Error(), "This harms nothing. Delete it by hand."})
		}
	}
	if err != nil {
		t.privileges = Finding{Fail, err.Error(), "Unless another check explains it: " + e.server.grants()}
	}
	return t
}

func (t *trial) run(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		ctx, cancel := context.WithTimeout(ctx, t.StepTimeout)
		err := s.do(ctx)
		cancel()
		if err != nil {
			return fmt.Errorf("cannot %s: %w", s.what, err)
		}
	}
	return nil
}

func (t *trial) open(ctx context.Context) error {
	res, err := t.store.Backend.OpenSession(ctx, backend.OpenRequest{
		// The session must outlast the trial however slow the store is, or nothing is measured.
		LeaseDuration: max(t.Lease, 3*t.StepTimeout),
		Scratch:       true,
		Metadata:      map[string]string{"command": "doctor"},
		Notify: func(hint backend.Hint) {
			select {
			case t.notified <- hint:
			default:
			}
		},
	})
	t.session, t.abilities = res.Session, res.Offered()
	return err
}

func (t *trial) names() []string { return []string{t.scratch} }

func (t *trial) acquire(ctx context.Context) error {
	res, err := t.session.Acquire(ctx, backend.AcquireRequest{Names: t.names()})
	if err != nil {
		return err
	}
	switch answer := res.Answers[0]; {
	case answer.Err != nil:
		return answer.Err
	case answer.Token <= t.lease.Token:
		return errors.New("the store did not grant a free name with a higher token")
	default:
		t.lease = backend.Lease{Name: t.scratch, Token: answer.Token}
		return nil
	}
}

func (t *trial) join(ctx context.Context) error {
	if err := t.session.Join(ctx, backend.MembershipRequest{Groups: t.names()}); err != nil {
		return err
	}
	_, err := t.store.Backend.Members(ctx, backend.MembersRequest{Groups: t.names()})
	return err
}

func (t *trial) leave(ctx context.Context) error {
	return t.session.Leave(ctx, backend.MembershipRequest{Groups: t.names()})
}

func (t *trial) keepAlive(ctx context.Context) error {
	for range keepAlives {
		began := time.Now()
		res, err := t.session.KeepAlive(ctx, backend.KeepAliveRequest{Names: t.names(), Groups: t.names()})
		if err != nil {
			return err
		}
		if !slices.Contains(res.Leases, t.lease) {
			return errors.New("the store has forgotten the lease")
		}
		t.roundTrips = append(t.roundTrips, time.Since(began))
	}
	return nil
}

// useState fails nothing: elections, locks and groups do without stored state.
func (t *trial) useState(ctx context.Context) error {
	states := t.abilities.StateStore
	if states == nil {
		t.clock = Finding{Unknown, "the store's clock comes with stored state, and this store keeps none", "Compare the clocks by hand."}
		t.privileges = Finding{Warn, leasesOnly + "this store keeps no state", "If you need them, use another store."}
		return nil
	}
	err := states.WriteState(ctx, backend.WriteStateRequest{
		Name: t.scratch, Slot: scratchSlot, State: backend.State{Stamp: backend.Stamp{Token: t.lease.Token}},
	})
	began := time.Now()
	res, readErr := states.ReadState(ctx, backend.ReadStateRequest{Name: t.scratch, Slot: scratchSlot})
	t.clock = judgeClock(began, time.Now(), res.StoreTime)
	if _, coarse := t.server.(kubernetesServer); coarse && t.clock.Status == OK {
		t.clock = fine("this host's clock is within %v of the API server's, which shows only whole seconds", maxSkew+time.Second)
	} else if _, timeless := t.server.(etcdServer); timeless {
		t.clock = fine("etcd tells no time, so tokens and calendar schedules go by the nodes' clocks; run NTP on those")
	}
	if err = cmp.Or(err, readErr); err != nil {
		t.privileges = Finding{Warn, leasesOnly + err.Error(), t.server.grants()}
	}
	return nil
}

// useQueue fails nothing: plain locks do without tickets. Only in SQL do those need rights of their own.
func (t *trial) useQueue(ctx context.Context) error {
	if _, isSQL := t.server.(sqlServer); !isSQL {
		return nil
	}
	queuer, ticket := t.abilities.Queuer, backend.Ticket{Name: t.scratch, ID: 1}
	_, err := queuer.Queue(ctx, backend.QueueRequest{Tickets: []backend.TicketRequest{{Ticket: ticket, New: true}}})
	if err == nil {
		_, err = queuer.Dequeue(ctx, backend.DequeueRequest{Tickets: []backend.Ticket{ticket}})
	}
	if err != nil {
		t.privileges = worst(t.privileges, Finding{Warn, "locks work, but in no order, and none can be shared: " + err.Error(), t.server.grants()})
	}
	return nil
}

// release also waits for the notice of it that a waiting node would get.
func (t *trial) release(ctx context.Context) error {
	name, fix := t.server.hints()
	watcher := t.abilities.Watcher
	listening := name != "" && watcher != nil
	if listening {
		watcher.Watch(backend.WatchRequest{Names: t.names()})
		listening = t.awaitHints(ctx, backend.HintsOn, backend.HintLease)
	}
	// The wait may have used up this step's time.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.StepTimeout)
	defer cancel()
	if _, err := t.session.Release(ctx, backend.ReleaseRequest{Leases: []backend.Lease{t.lease}}); err != nil {
		return err
	}
	t.hints = Finding{Warn, "no notice of a release arrived, so waiters poll and handovers are slower", fix}
	if listening && t.awaitHints(ctx, backend.HintLease) {
		t.hints = fine("waiters hear of a release at once")
	}
	return nil
}

// awaitHints waits for a hint of each kind.
func (t *trial) awaitHints(ctx context.Context, kinds ...backend.HintKind) bool {
	ctx, cancel := context.WithTimeout(ctx, hintPatience+10*slices.Max(t.roundTrips))
	defer cancel()
	for len(kinds) > 0 || len(t.notified) > 0 {
		select {
		case hint := <-t.notified:
			kinds = slices.DeleteFunc(kinds, func(kind backend.HintKind) bool { return kind == hint.Kind })
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (t *trial) forget(ctx context.Context) error { return t.server.forget(ctx, t.scratch) }

// judgeRoundTrips goes by the median. A keep-alive that takes a whole renew interval
// leaves no time to try again.
func (e examination) judgeRoundTrips(took []time.Duration) Finding {
	if len(took) == 0 {
		return notTried
	}
	median := slices.Sorted(slices.Values(took))[len(took)/2]
	found := fine("a keep-alive takes %v; a lease of %v is renewed every %v",
		median.Round(10*time.Microsecond), e.Lease, e.RenewInterval.Round(time.Millisecond))
	const comfort = 10
	if median*comfort > e.RenewInterval {
		found.Status = Warn
		if median >= e.RenewInterval {
			found.Status = Fail
		}
		found.Fix = fmt.Sprintf("Move the nodes nearer to the store, or use a lease of %v or more.",
			(3*comfort*median).Truncate(time.Second)+time.Second)
	}
	return found
}

// judgeClock counts only the difference that the round trip cannot explain.
func judgeClock(asked, answered, storeTime time.Time) Finding {
	const fix = "Run NTP on both. Leases compare no clocks, but calendar schedules do, and a step in the store's clock frees leases early."
	behind, ahead := storeTime.Sub(answered), asked.Sub(storeTime)
	switch {
	case storeTime.IsZero():
		return Finding{Unknown, "the store's clock comes with stored state, which could not be read", notTried.Fix}
	case behind > maxSkew:
		return Finding{Warn, fmt.Sprintf("this host's clock is %v behind the store's", behind.Round(100*time.Millisecond)), fix}
	case ahead > maxSkew:
		return Finding{Warn, fmt.Sprintf("this host's clock is %v ahead of the store's", ahead.Round(100*time.Millisecond)), fix}
	}
	return fine("this host's clock is within %v of the store's", (max(behind.Abs(), ahead.Abs()) + time.Millisecond).Round(time.Millisecond))
}
