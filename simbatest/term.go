package simbatest

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/faultlink"
	"github.com/simba-go/simba/internal/memstore"
)

// TermControl is the test's hold on a term from [NewTerm].
type TermControl struct {
	t      testing.TB
	tenure *tenure
}

// NewTerm returns a real term of an election, from a client and a memory store
// of its own. It stays valid until the control or the test ends it, and it keeps
// checkpoints. It works inside a synctest bubble and outside one.
func NewTerm(t testing.TB, name string, opts ...Option) (*simba.Term, *TermControl) {
	t.Helper()
	return newTerm(t, memstore.New(memstore.Config{}), name, newSettings(opts).client)
}

func newTerm(t testing.TB, store *memstore.Store, name string, opts []simba.Option) (*simba.Term, *TermControl) {
	t.Helper()
	won, err := win(store, name, opts)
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

// Next returns the name's next term, as another node would win it: with a higher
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
	return newTerm(c.t, old.store, old.term.Name(), old.opts)
}

// tenure is a client that holds one term.
type tenure struct {
	store      *memstore.Store
	opts       []simba.Option
	link       *faultlink.Link
	client     *simba.Client
	session    string
	term       *simba.Term
	work       context.Context
	cancelWork context.CancelCauseFunc
	returned   chan struct{} // closed when the election is over
	succeeded  bool
}

// win needs the name to be free.
func win(store *memstore.Store, name string, opts []simba.Option) (*tenure, error) {
	n := &tenure{store: store, opts: opts, link: faultlink.New(store), returned: make(chan struct{})}
	client, err := simba.New(n.link, append([]simba.Option{simba.WithLogger(slog.New(slog.DiscardHandler))}, opts...)...)
	if err != nil {
		return nil, err
	}
	n.client = client
	elected := make(chan struct{})
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer close(n.returned)
		defer stop()
		err = client.Election(name).Run(ctx, func(ctx context.Context, t *simba.Term) error {
			defer stop() // There is no second term.
			if n.term == nil {
				n.term, n.session = t, client.Snapshot().Session.ID
				n.work, n.cancelWork = context.WithCancelCause(ctx)
				close(elected)
				<-ctx.Done()
			}
			return nil
		})
	}()
	select {
	case <-elected:
	case <-n.returned:
		if n.term == nil {
			n.close()
			return nil, err
		}
	}
	return n, nil
}

// end brings about what each reason stands for, and leaves the name free.
func (n *tenure) end(reason simba.Reason) error {
	name := n.term.Name()
	switch reason {
	case simba.ReasonStopped:
		n.close()
	case simba.ReasonSteppedDown:
		n.client.Election(name).StepDown(time.Hour)
	case simba.ReasonDeadlinePassed:
		n.link.Fail()
	case simba.ReasonSessionExpired:
		n.store.Expire(n.session)
		n.link.Hint(doubtSession)
	case simba.ReasonTakenOver:
		_, _ = n.store.Break(context.Background(), backend.BreakRequest{Lease: backend.Lease{Name: name, Token: n.term.Token()}})
		n.link.Hint(doubtSession)
	default:
		return fmt.Errorf("simbatest: %q is not a reason for a term to end", reason)
	}
	<-n.term.Done()
	<-n.work.Done()
	n.close()
	n.store.Expire(n.session)
	return nil
}

func (n *tenure) close() {
	_ = n.client.Close() // Its only work returns as soon as it is asked to.
	<-n.returned
}
