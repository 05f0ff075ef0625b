package simba_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/testing/faultlink"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The defaults, which these tests use unless they say otherwise.
const (
	lease = 15 * time.Second
	renew = lease / 3
	poll  = renew / 4
)

var (
	errStoreDown = faultlink.ErrDown
	errBroken    = errors.New("broken work")
	quiet        = simba.WithLogger(slog.New(slog.DiscardHandler))
)

// node is a client behind a link of its own, with its events recorded.
type node struct {
	*simba.Client
	link *faultlink.Link

	mu     sync.Mutex
	events []simba.Event
}

// newNode must be called in a synctest bubble. The client is closed with the test.
func newNode(t *testing.T, store backend.Backend, opts ...simba.Option) *node {
	t.Helper()
	return newNodeOn(t, faultlink.New(store), opts...)
}

var testsWithNodes sync.Map

func newNodeOn(t *testing.T, l *faultlink.Link, opts ...simba.Option) *node {
	t.Helper()
	n := &node{link: l}
	record := simba.WithListener(func(e simba.Event) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.events = append(n.events, e)
	})
	var err error
	if n.Client, err = simba.New(l, append([]simba.Option{quiet, record}, opts...)...); err != nil {
		t.Fatal(err)
	}
	// Calls that a test delayed must come to their end. That is quick once all nodes are closed.
	if _, arranged := testsWithNodes.LoadOrStore(t, true); !arranged {
		t.Cleanup(func() { time.Sleep(time.Hour) })
	}
	t.Cleanup(func() {
		l.Heal()
		_ = n.Close()
	})
	synctest.Wait()
	return n
}

func (n *node) eventsOf(of simba.EventType) []simba.Event {
	synctest.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.events), func(e simba.Event) bool { return e.Type != of })
}

// running is a blocking call on a goroutine of its own.
type running struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func start(t *testing.T, call func(context.Context) error) *running {
	ctx, cancel := context.WithCancel(t.Context())
	r := &running{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.err = call(ctx)
	}()
	synctest.Wait()
	return r
}

func (r *running) wait() error {
	<-r.done
	return r.err
}

func (r *running) stop() error {
	r.cancel()
	return r.wait()
}

func (r *running) returned() bool {
	synctest.Wait()
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// termLog collects the terms that some work was given.
type termLog struct {
	mu    sync.Mutex
	terms []*simba.Term
}

func (l *termLog) add(t *simba.Term) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.terms = append(l.terms, t)
}

func (l *termLog) all() []*simba.Term {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.terms)
}

func (l *termLog) valid() []*simba.Term {
	return slices.DeleteFunc(l.all(), func(t *simba.Term) bool { return !t.Valid() })
}

// hold is work that runs until it is told to return.
func (l *termLog) hold(ctx context.Context, t *simba.Term) error {
	l.add(t)
	<-ctx.Done()
	return ctx.Err()
}

// contend runs an election whose work only holds the term.
func contend(t *testing.T, n *node, name string) (*termLog, *running) {
	terms := &termLog{}
	return terms, start(t, func(ctx context.Context) error { return n.Election(name).Run(ctx, terms.hold) })
}

func mustAcquire(t *testing.T, n *node, name string) *simba.LockTerm {
	t.Helper()
	held, err := n.Lock(name).Acquire(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = held.Close() })
	return held
}

func listStore(t *testing.T, store backend.Backend) backend.ListResult {
	t.Helper()
	synctest.Wait()
	listed, err := store.(backend.Lister).List(t.Context(), backend.ListRequest{})
	if err != nil {
		t.Fatal(err)
	}
	return listed
}

func breakLease(t *testing.T, store backend.Backend, term *simba.Term) {
	t.Helper()
	res, err := store.(backend.Breaker).Break(t.Context(), backend.BreakRequest{Lease: backend.Lease{Name: term.Name(), Token: term.Token()}})
	if err != nil || !res.Freed {
		t.Fatalf("freeing %s by force: %+v, %v", term.Name(), res, err)
	}
}

// within advances virtual time until the condition holds, and returns how long
// that took.
func within(t *testing.T, limit time.Duration, what string, holds func() bool) time.Duration {
	t.Helper()
	began := time.Now()
	for synctest.Wait(); !holds(); synctest.Wait() {
		if time.Since(began) >= limit {
			t.Fatalf("not within %v: %s", limit, what)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return time.Since(began)
}

func wantIs(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %v, want one that matches %v", err, target)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// timed returns how much virtual time a call took.
func timed(call func()) time.Duration {
	began := time.Now()
	call()
	return time.Since(began)
}
