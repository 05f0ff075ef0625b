package simbatest

import (
	"context"
	"testing"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

// TermControl is the test's hold on a term from [NewTerm] or one of its variants.
type TermControl struct {
	t      testing.TB
	tenure *tenure
}

// NewTerm returns a real term of an election, from a client and a memory store
// of its own. It stays valid until the control or the test ends it, and it keeps
// checkpoints. It works inside a synctest bubble and outside one.
func NewTerm(t testing.TB, name string, opts ...Option) (*simba.Term, *TermControl) {
	t.Helper()
	return newTerm(t, newStore(), name, lead, newSettings(opts).client)
}

// NewSharedTerm is [NewTerm] for a term of a shared lock or a semaphore. Like any such
// term it writes no checkpoint and does not step down. [TermControl.Next] gives the
// exclusive term that follows it.
func NewSharedTerm(t testing.TB, name string, opts ...Option) (*simba.Term, *TermControl) {
	t.Helper()
	return newTerm(t, newStore(), name, share, newSettings(opts).client)
}

// NewTermOn is [NewTerm] on a store of the test's, such as postgres.New(db), so that
// the term passes that backend's Fence. It waits up to a minute for the name.
//
// Ending a term does not make the store wait as if it had lost writes.
// [simba.ReasonTakenOver] waits for the term's fenced transactions, as `simba release`
// does. To leave one open, as a frozen holder would, use [simba.ReasonSessionExpired].
func NewTermOn(t testing.TB, store backend.Backend, name string, opts ...Option) (*simba.Term, *TermControl) {
	t.Helper()
	return newTerm(t, store, name, lead, newSettings(opts).client)
}

// NewSharedTermOn is [NewSharedTerm] on a store of the test's, as for [NewTermOn]. Several
// such terms of one name are valid together.
func NewSharedTermOn(t testing.TB, store backend.Backend, name string, opts ...Option) (*simba.Term, *TermControl) {
	t.Helper()
	return newTerm(t, store, name, share, newSettings(opts).client)
}

func newTerm(t testing.TB, store backend.Backend, name string, contend contest, opts []simba.Option) (*simba.Term, *TermControl) {
	t.Helper()
	if store == nil {
		t.Fatal("simbatest: the store is nil")
	}
	won, err := win(store, name, contend, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(won.close)
	return won.term, &TermControl{t, won}
}

// WorkContext is the context to give to the work under test. It ends with a
// drain or a loss, with the cause that [simba.Work] describes.
func (c *TermControl) WorkContext() context.Context { return c.tenure.work }

// Drain ends the work's context with [simba.ErrDraining]. The term stays valid
// until [TermControl.End], so the work can flush.
func (c *TermControl) Drain() { c.tenure.cancelWork(simba.ErrDraining) }

// End ends the term for a reason, unless it has ended, and returns when its
// contexts have. The work under test may call it.
//
// Only [simba.ReasonDeadlinePassed] takes time, for the lease really runs out.
// Outside a bubble that is real time: give the client a short lease.
func (c *TermControl) End(reason simba.Reason) {
	c.t.Helper()
	if err := c.tenure.end(reason); err != nil {
		c.t.Error(err)
	}
}

// Next returns the name's next exclusive term, as another node would win it: with a higher
// token, and the checkpoints so far. If this term is still valid, it is taken
// over. Call Next once, and then on the control that it returns.
func (c *TermControl) Next() (*simba.Term, *TermControl) {
	c.t.Helper()
	old := c.tenure
	if old.succeeded {
		c.t.Fatalf("simbatest: term %d of %q has a successor; call Next on that one's control", old.term.Token(), old.term.Name())
	}
	old.succeeded = true
	c.End(simba.ReasonTakenOver)
	return newTerm(c.t, old.store.Backend, old.term.Name(), lead, old.opts)
}
