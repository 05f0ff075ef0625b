package simbatest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

// storePatience limits each wait for a real store.
const storePatience = time.Minute

// tenure is a client that holds one term.
type tenure struct {
	store      *staged
	opts       []simba.Option
	link       *faultlink.Link
	client     *simba.Client
	session    string
	term       *simba.Term
	work       context.Context
	cancelWork context.CancelCauseFunc
	returned   chan struct{} // closed when the contest is over
	succeeded  bool
}

// contest asks for a name, and runs work under the term that it gets.
type contest func(ctx context.Context, client *simba.Client, name string, work simba.Work) error

func lead(ctx context.Context, client *simba.Client, name string, work simba.Work) error {
	return client.Election(name).Run(ctx, work)
}

func share(ctx context.Context, client *simba.Client, name string, work simba.Work) error {
	return client.Lock(name).Shared().Do(ctx, work)
}

// win needs the name to be free.
func win(store backend.Backend, name string, contend contest, opts []simba.Option) (*tenure, error) {
	n := &tenure{store: &staged{Backend: store}, opts: opts, returned: make(chan struct{})}
	n.link = faultlink.New(n.store)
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
		err = contend(ctx, client, name, func(ctx context.Context, t *simba.Term) error {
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
	case <-time.After(storePatience):
		defer n.close()
		return nil, fmt.Errorf("simbatest: %q was not won in %v: %w", name, storePatience, whyNotWon(client))
	case <-n.returned:
		if n.term == nil {
			n.close()
			return nil, err
		}
	}
	return n, nil
}

func whyNotWon(client *simba.Client) error {
	now, cancel := context.WithCancel(context.Background())
	cancel()
	if err := client.Ready(now); err != nil {
		return err
	}
	return errors.New("it is held, or the store is recovering")
}

// end brings about what each reason stands for, and leaves the name free.
func (n *tenure) end(reason simba.Reason) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	switch reason {
	case simba.ReasonStopped:
		n.close()
	case simba.ReasonSteppedDown:
		if n.term.Shared() {
			return fmt.Errorf("simbatest: a shared term does not step down; end it with %q", simba.ReasonStopped)
		}
		n.client.Election(n.term.Name()).StepDown(time.Hour)
	case simba.ReasonDeadlinePassed:
		n.link.Fail()
	case simba.ReasonSessionExpired:
		err = n.store.expire(ctx, n.session)
		n.link.Hint(doubtSession)
	case simba.ReasonTakenOver:
		if n.term.Valid() {
			err = n.store.takeAway(ctx, n.term)
		}
		n.link.Hint(doubtSession)
	default:
		return fmt.Errorf("simbatest: %q is not a reason for a term to end", reason)
	}
	if err != nil {
		return fmt.Errorf("simbatest: ending the term of %q: %w", n.term.Name(), err)
	}
	<-n.term.Done()
	<-n.work.Done()
	n.close()
	ctx, cancel = context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	_ = n.store.expire(ctx, n.session) // A client that was cut off has left it, and it expires either way.
	return nil
}

func (n *tenure) close() {
	_ = n.client.Close() // Its only work returns as soon as it is asked to.
	<-n.returned
}

// staged is a store whose sessions the test can end from outside. The client takes
// that for lost writes, so its reports are dropped, or the successor would have to wait.
type staged struct {
	backend.Backend
	sessions sync.Map // each backend.Session by its id
}

func (s *staged) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	req.Loss = nil
	res, err := s.Backend.OpenSession(ctx, req)
	if err == nil {
		s.sessions.Store(res.Session.ID(), res.Session)
		res.Abilities, res.Session = res.Offered(), stagedSession{res.Session}
	}
	return res, err
}

func (s *staged) Validate() error {
	if validator, can := s.Backend.(backend.Validator); can {
		return validator.Validate()
	}
	return nil
}

func (s *staged) expire(ctx context.Context, id string) error {
	session, _ := s.sessions.Load(id)
	return session.(backend.Session).Close(ctx)
}

func (s *staged) takeAway(ctx context.Context, term *simba.Term) error {
	breaker, can := s.Backend.(backend.Breaker)
	if !can {
		return errors.New("the store cannot take a lease from its holder")
	}
	_, err := breaker.Break(ctx, backend.BreakRequest{Lease: backend.Lease{Name: simba.StoredName(term.Name()), Token: term.Token()}})
	return err
}

type stagedSession struct{ backend.Session }

func (s stagedSession) KeepAlive(ctx context.Context, req backend.KeepAliveRequest) (backend.KeepAliveResult, error) {
	req.Loss = nil
	return s.Session.KeepAlive(ctx, req)
}
