package backendtest

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

// Forgetful is a store that one check has to itself.
type Forgetful struct {
	// Connect returns another backend for the store, as another process would make
	// one, with the default wait.
	Connect func() backend.Backend
	// Forget deletes all that Simba has in the store, as someone might by hand.
	Forget func()
}

// RunRecovery checks how a backend waits after a loss of data. It calls newStore for
// each check, with that check's t, and runs the checks at once. The store may begin
// with a wait of up to one lease, as an empty server that has just started does.
//
// That a backend notices a new server by itself is for its own tests to show.
func RunRecovery(t *testing.T, newStore func(t *testing.T) Forgetful, opts ...Option) {
	t.Helper()
	var running sync.WaitGroup
	for _, c := range recoveryChecks {
		running.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				store, cfg := newStore(t), newSettings(opts)
				cfg.connect, cfg.forget = store.Connect, store.Forget
				if err := c.judge(t.Context(), store.Connect(), cfg, t.Logf); err != nil {
					t.Error(err)
				}
			})
		})
	}
	running.Wait()
}

var recoveryChecks = []check{
	{"ReportedLossStopsAllGrants", reportedLossStopsAllGrants},
	{"OneWaitForOneLoss", oneWaitForOneLoss},
	{"EmptiedStoreIsNoticed", emptiedStoreIsNoticed},
	{"ExpiryIsNoLoss", expiryIsNoLoss},
}

// openRecovering skips the check for a backend that does not say [backend.OpenResult.Recovers].
// One that does keeps all the rules about lost grants and writes.
func (t *trial) openRecovering() *client {
	c := t.open()
	if !c.opened.Recovers {
		t.failf("%w: OpenResult.Recovers", errNotOffered)
	}
	return c
}

// openElsewhere opens a session as another process would.
func (t *trial) openElsewhere(lease time.Duration) *client {
	return t.openOn(t.connect(), backend.OpenRequest{LeaseDuration: lease})
}

func (c *client) report(loss *backend.Loss, names ...string) backend.KeepAliveResult {
	sent := time.Now()
	res, err := c.session.KeepAlive(c.t.ctx, backend.KeepAliveRequest{Names: names, Loss: loss})
	c.returned("KeepAlive", sent, err)
	c.promised("KeepAlive", sent, res.Remaining)
	return res
}

// outwait asks for a free name until it is granted, which must not be before a time.
// It keeps the others' sessions alive meanwhile.
func (c *client) outwait(name string, notBefore time.Time, others ...func()) backend.AcquireResult {
	for t := c.t; ; t.pause(2*t.pollInterval(), "the end of the recovery") {
		c.report(nil)
		for _, keepAlive := range others {
			keepAlive()
		}
		sent := time.Now()
		res, err := c.session.Acquire(t.ctx, backend.AcquireRequest{Names: []string{name}})
		if refusal, ok := errors.AsType[*backend.RecoveringError](err); ok {
			if refusal.Recovery.Remaining <= 0 || refusal.Recovery.Cause == "" {
				t.failf("Acquire was refused with %+v", refusal.Recovery)
			}
			continue
		}
		c.returned("Acquire", sent, err)
		if !owns(res.Answers[0]) {
			continue
		}
		if t.within(time.Now(), notBefore) {
			t.failf("%s was granted %v before the wait should have ended", name, time.Until(notBefore))
		}
		return res
	}
}

// openSettled opens a session once the store has no wait left from its first use.
func (t *trial) openSettled() *client {
	c := t.openShort()
	same(t, "whether the backend says that it Recovers", c.opened.Recovers, true)
	name := t.name("first")
	c.release(tokens{name: c.outwait(name, time.Time{}).Answers[0].Token})
	return c
}

func reportedLossStopsAllGrants(t *trial) {
	reporter := t.openSettled()
	survivor, slow := t.openElsewhere(t.lease), t.openElsewhere(2*t.lease)
	used, kept := t.name("used"), t.name("kept")
	survivor.release(survivor.win(used))
	held := survivor.win(kept)
	slow.close() // Its lease must still count: to the store, it could be a holder that is cut off.

	began := time.Now()
	recovery := reporter.report(&backend.Loss{}).Recovery
	if recovery.Cause != backend.CauseWritesLost || recovery.Remaining <= 0 || time.Since(recovery.At).Abs() > 20*time.Minute {
		t.failf("a KeepAlive that reports a loss gave %+v", recovery)
	}
	// The survivor does not know of the loss, so only the store can stop these.
	for _, names := range [][]string{{used}, {t.name("new")}, {used, t.name("new")}} {
		_, err := survivor.session.Acquire(t.ctx, backend.AcquireRequest{Names: names})
		if t.within(time.Now(), began.Add(t.lease)) && !errors.As(err, new(*backend.RecoveringError)) {
			t.failf("Acquire(%v) during a recovery: got error %v, want a RecoveringError", names, err)
		}
	}
	if queuer := survivor.opened.Offered().Queuer; queuer != nil {
		for _, p := range []*place{survivor.exclusive(used), survivor.shared(t.name("shared"), 0)} {
			_, err := queuer.Queue(t.ctx, backend.QueueRequest{Tickets: []backend.TicketRequest{p.request(true, true)}})
			if t.within(time.Now(), began.Add(t.lease)) && !errors.As(err, new(*backend.RecoveringError)) && !errors.Is(err, errors.ErrUnsupported) {
				t.failf("Queue(%+v) during a recovery: got error %v, want a RecoveringError", p.Ticket, err)
			}
		}
	}
	newcomer := t.openElsewhere(t.lease)
	same(t, "the time of the recovery that a newcomer finds", newcomer.opened.Recovery.At, recovery.At)
	if lister, ok := t.connect().(backend.Lister); ok {
		listed, err := lister.List(t.ctx, backend.ListRequest{})
		t.must("List", err)
		same(t, "the time of the recovery that List gives", listed.Recovery.At, recovery.At)
	}
	scratch, err := t.connect().OpenSession(t.ctx, backend.OpenRequest{LeaseDuration: longLease, Scratch: true})
	t.must("OpenSession", err)
	_, err = scratch.Session.Acquire(t.ctx, backend.AcquireRequest{Names: []string{t.name("scratch")}})
	t.must("Acquire by a scratch session during a recovery", errors.Join(err, scratch.Session.Close(t.ctx)))

	res := newcomer.outwait(t.name("after"), began.Add(2*t.lease), func() { survivor.report(nil, kept) })
	same(t, "the recovery that a grant follows", res.Recovery, backend.Recovery{Cause: recovery.Cause, At: recovery.At})
	survivor.expectHolds("after a recovery that it survived", held)
}

func oneWaitForOneLoss(t *trial) {
	first, second := t.openSettled(), t.openElsewhere(t.lease)
	whole := time.Now()
	t.pause(t.lease/4, "time to pass")
	recovery := first.report(&backend.Loss{}).Recovery
	t.pause(t.lease/8, "time to pass")
	if again := second.report(&backend.Loss{Within: time.Since(whole)}).Recovery; !again.At.Equal(recovery.At) {
		t.tooSlowf("a second report of one loss began another recovery")
	}
	if later := t.openOn(t.store, backend.OpenRequest{LeaseDuration: t.lease, Loss: &backend.Loss{}}); !later.opened.Recovery.At.After(recovery.At) {
		t.failf("the report of a later loss began no recovery: %+v after %+v", later.opened.Recovery, recovery)
	}
}

// The client reports nothing, as when its deadline passed before the store was back.
func emptiedStoreIsNoticed(t *trial) {
	c, name := t.openSettled(), t.name("job")
	before := c.win(name)[name]
	c.close()
	t.pause(5*time.Millisecond, "the clock to pass the token")
	began := time.Now()
	t.forget()
	token := t.openShort().outwait(name, began.Add(t.lease)).Answers[0].Token
	if t.clockTokens {
		t.expectRise(name, before, token)
	}
}

func expiryIsNoLoss(t *trial) {
	c, name := t.openSettled(), t.name("job")
	before := c.report(nil).Recovery
	held := c.win(name)
	t.expire(c, name)
	for _, successor := range []*client{t.openShort(), t.openElsewhere(t.lease)} {
		same(t, "the recovery after a session expired", successor.opened.Recovery, before)
		earlier := held
		held = successor.winAfter(earlier)
		successor.release(held)
	}
}
