package simba_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

// withAndWithoutHints runs a test in virtual time on both kinds of store.
func withAndWithoutHints(t *testing.T, test func(t *testing.T, store backend.Backend)) {
	t.Run("hints", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, memory.New()) })
	})
	t.Run("polling", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(t, memory.New(memory.WithoutHints())) })
	})
}

func TestG1Exclusion(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		a, b := newNode(t, store), newNode(t, store)
		first, _ := contend(t, a, "job")
		second, _ := contend(t, b, "job")
		// The last confirmed keep-alive lands at once, and its reply is slow.
		a.link.On("KeepAlive", func(land func() error) error {
			a.link.Silence()
			defer time.Sleep(2 * time.Second)
			return land()
		})
		within(t, renew+lease+time.Second, "the second node leads", func() bool {
			if len(first.valid())+len(second.valid()) > 1 {
				t.Fatal("two terms are valid")
			}
			return len(second.valid()) == 1
		})
		wantEqual(t, "reason", first.all()[0].Reason(), simba.ReasonDeadlinePassed)
	})
}

func TestG2Tokens(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		nodes := []*node{newNode(t, store), newNode(t, store)}
		for want := int64(1); want <= 6; want++ {
			held := mustAcquire(t, nodes[want/2%2], "job")
			time.Sleep(2 * lease)
			wantEqual(t, "token", held.Token(), want)
			wantIs(t, held.Close(), nil)
			wantEqual(t, "token after the end", held.Token(), want)
		}
	})
}

func TestG3Finality(t *testing.T) {
	t.Run("a reply after the deadline revives nothing", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, memory.New())
			terms, _ := contend(t, n, "job")
			session := n.Snapshot().Session.ID
			// Every keep-alive reaches the store, which so keeps the session.
			n.link.On("KeepAlive", func(land func() error) error {
				defer time.Sleep(lease - renew)
				return land()
			})
			time.Sleep(lease)
			n.link.Heal()
			time.Sleep(lease)
			all := terms.all()
			if len(all) != 2 || all[0].Valid() || !all[1].Valid() || all[1].Token() <= all[0].Token() {
				t.Fatalf("want an ended term, then a valid one with a higher token; got %d terms", len(all))
			}
			if n.Snapshot().Session.ID == session {
				t.Fatal("the session was revived")
			}
		})
	})
	t.Run("a release that the store lost does not bring its token back", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			n := newNode(t, forgetfulStore{memory.New(), new(sync.Once)})
			first := mustAcquire(t, n, "job")
			wantIs(t, first.Close(), nil)
			if second := mustAcquire(t, n, "job"); second.Token() <= first.Token() {
				t.Fatalf("token %d follows token %d", second.Token(), first.Token())
			}
		})
	})
}

// forgetfulStore acknowledges its first release without keeping it.
type forgetfulStore struct {
	backend.Backend
	forget *sync.Once
}

func (s forgetfulStore) OpenSession(ctx context.Context, req backend.OpenRequest) (backend.OpenResult, error) {
	res, err := s.Backend.OpenSession(ctx, req)
	res.Session = forgetfulSession{res.Session, s.forget}
	return res, err
}

type forgetfulSession struct {
	backend.Session
	forget *sync.Once
}

func (s forgetfulSession) Release(ctx context.Context, req backend.ReleaseRequest) (backend.ReleaseResult, error) {
	s.forget.Do(func() { req.Leases = nil })
	return s.Session.Release(ctx, req)
}

func TestG4Pairing(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		n := newNode(t, store)
		var calls []string
		terms := &termLog{}
		election := n.Election("job")
		wantIs(t, election.Start(simba.Callbacks{
			OnElected: func(term *simba.Term) {
				terms.add(term)
				<-term.Done()
				calls = append(calls, fmt.Sprint("elected ", term.Token()))
			},
			OnRevoked: func(term *simba.Term, reason simba.Reason) {
				time.Sleep(time.Second)
				calls = append(calls, fmt.Sprint("revoked ", term.Token(), " ", reason))
			},
		}), nil)
		awaitTerm := func(count int) {
			within(t, 2*lease, "the next term", func() bool { return len(terms.all()) == count })
		}
		awaitTerm(1)
		election.StepDown(0)
		awaitTerm(2)
		breakLease(t, store, terms.all()[1])
		awaitTerm(3)
		n.link.Fail()
		time.Sleep(lease)
		n.link.Heal()
		awaitTerm(4)
		wantIs(t, election.Stop(t.Context()), nil)

		want := []string{
			"elected 1", "revoked 1 stepped_down", "elected 2", "revoked 2 taken_over",
			"elected 3", "revoked 3 deadline_passed", "elected 4", "revoked 4 stopped",
		}
		for range 2 {
			if !slices.Equal(calls, want) {
				t.Fatalf("got %q, want %q", calls, want)
			}
			time.Sleep(3 * lease)
		}
	})
}

func TestG5Handover(t *testing.T) {
	t.Run("the work returns before the release", func(t *testing.T) {
		withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
			a, b := newNode(t, store), newNode(t, store)
			const flush = 4 * lease
			leader := start(t, func(ctx context.Context) error {
				return a.Election("job", simba.WithDrainTimeout(0)).Run(ctx, func(ctx context.Context, term *simba.Term) error {
					<-ctx.Done()
					time.Sleep(flush)
					if !errors.Is(context.Cause(ctx), simba.ErrDraining) || !term.Valid() || term.Context().Err() != nil {
						t.Errorf("in the drain: cause %v, valid %v", context.Cause(ctx), term.Valid())
					}
					return nil
				})
			})
			successor, _ := contend(t, b, "job")
			leader.cancel()
			if took := within(t, flush+poll, "a successor", func() bool { return len(successor.all()) > 0 }); took < flush {
				t.Fatalf("the successor began %v into a drain of %v", took, flush)
			}
			wantIs(t, leader.wait(), nil)
		})
	})
	t.Run("OnRevoked returns before the release", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			store := memory.New()
			election := newNode(t, store).Election("job")
			wantIs(t, election.Start(simba.Callbacks{OnRevoked: func(*simba.Term, simba.Reason) { time.Sleep(renew) }}), nil)
			synctest.Wait()
			stopping := start(t, election.Stop)
			time.Sleep(renew - time.Millisecond)
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 1)
			wantIs(t, stopping.wait(), nil)
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		})
	})
	t.Run("no second work while the first runs", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			store := memory.New()
			n, terms, unstick := newNode(t, store), &termLog{}, make(chan struct{})
			start(t, func(ctx context.Context) error {
				return n.Election("job").Run(ctx, func(_ context.Context, term *simba.Term) error {
					terms.add(term)
					<-unstick
					return nil
				})
			})
			breakLease(t, store, terms.all()[0])
			time.Sleep(5 * lease)
			wantEqual(t, "terms", len(terms.all()), 1)
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
			_, err := n.Lock("job").TryAcquire(t.Context())
			wantIs(t, err, simba.ErrHeld)
			close(unstick)
			wantEqual(t, "valid terms", len(terms.valid()), 1)
		})
	})
}

func TestG6NoOrphans(t *testing.T) {
	freed := func(t *testing.T, store backend.Backend) {
		t.Helper()
		within(t, lease, "nothing is held", func() bool { return len(listStore(t, store).Holders) == 0 })
	}
	t.Run("cancelled calls", func(t *testing.T) {
		withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
			n, random := newNode(t, store), rand.New(rand.NewPCG(1, 1))
			n.link.Delay(time.Millisecond)
			cancelled := 0
			for i := range 2000 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(int64(5*time.Millisecond))))
				held, err := n.Lock(fmt.Sprint("name-", i%700)).Acquire(ctx)
				if cancel(); err != nil {
					cancelled++
				}
				wantIs(t, held.Close(), nil)
			}
			if cancelled < 500 || cancelled > 1500 {
				t.Fatalf("%d of 2000 were cancelled; the test needs both outcomes", cancelled)
			}
			time.Sleep(10 * time.Millisecond)
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 0)
		})
	})
	t.Run("a lost reply", func(t *testing.T) {
		withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
			n := newNode(t, store)
			n.link.Once("Acquire", faultlink.LoseReply)
			_, err := n.Lock("job").TryAcquire(t.Context())
			wantIs(t, err, simba.ErrUnavailable, errStoreDown)
			wantEqual(t, "leases held", len(listStore(t, store).Holders), 1)
			freed(t, store)
		})
	})
	t.Run("a failed release", func(t *testing.T) {
		withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
			n := newNode(t, store)
			held := mustAcquire(t, n, "job")
			n.link.On("Release", func(func() error) error { return errStoreDown })
			wantEqual(t, "the wait of Close", timed(func() { wantIs(t, held.Close(), nil) }), time.Second)
			time.Sleep(2 * lease)
			n.link.Heal()
			freed(t, store)
		})
	})
}

func TestG7Recovery(t *testing.T) {
	t.Run("after a crash", func(t *testing.T) {
		withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
			a, b := newNode(t, store), newNode(t, store)
			contend(t, a, "job")
			terms, _ := contend(t, b, "job")
			time.Sleep(renew + time.Millisecond)
			a.link.Silence()
			within(t, lease+10*time.Millisecond, "a new leader", func() bool { return len(terms.valid()) == 1 })
		})
	})
	outages := map[string]func(*faultlink.Link){"errors": (*faultlink.Link).Fail, "silence": (*faultlink.Link).Silence}
	for name, begin := range outages {
		t.Run("a quarter of a lease of "+name+" costs no term", func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNode(t, memory.New())
				terms, _ := contend(t, n, "job")
				for offset := range 20 {
					time.Sleep(lease + time.Duration(offset)*renew/20)
					begin(n.link)
					time.Sleep(lease / 4)
					n.link.Set(nil) // calls that hang go on hanging
				}
				time.Sleep(lease)
				wantEqual(t, "terms", len(terms.all()), 1)
				wantEqual(t, "valid terms", len(terms.valid()), 1)
				if len(n.eventsOf(simba.EventSessionSuspended)) == 0 {
					t.Fatal("no outage met a keep-alive")
				}
			})
		})
		t.Run("after three leases of "+name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := newNode(t, memory.New())
				terms, _ := contend(t, n, "job")
				begin(n.link)
				time.Sleep(3 * lease)
				wantEqual(t, "valid terms", len(terms.valid()), 0)
				n.link.Set(nil)
				within(t, lease+time.Second, "a leader", func() bool { return len(terms.valid()) == 1 })
			})
		})
	}
}
