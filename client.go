package simba

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/engine"
)

// Client is one node's connection to a store. It keeps one session, which it
// opens again after any loss, until it is closed. It is safe for concurrent use,
// and one is enough for a whole process.
type Client struct {
	settings settings
	store    backend.Backend
	owned    io.Closer // nil unless the client made the store's connections
	clock    *clock.Clock
	events   *eventHub
	hooks    atomic.Pointer[[]*Hook]

	// Closing a session must outlive the other calls.
	calls, closings             context.Context
	cancelCalls, cancelClosings context.CancelFunc
	batchLimit                  atomic.Pointer[sharedLimit]

	mu         sync.Mutex
	engine     *engine.Engine
	timer      *time.Timer
	timerAt    engine.Time // zero unless the timer is set
	inFlight   int
	callers    []chan *engine.Call // goroutines that wait for a call to make
	quiet      signal              // a closed client has no call in flight
	live       signal              // the session is live again, or the client closes
	closing    bool
	end        ending
	groupViews map[string]*observation
	elections  map[string][]*role // those that run, or that Stop must still wait for
}

// New returns a client of a store, without waiting for the store. It fails only
// for bad options, be they its own or the backend's. The client never closes the
// pool or connection that the backend was given.
func New(store backend.Backend, opts ...Option) (*Client, error) {
	return newClient(store, nil, opts)
}

func newClient(store backend.Backend, owned io.Closer, opts []Option) (*Client, error) {
	if store == nil {
		return nil, errors.New("simba: the backend is nil")
	}
	s, err := newSettings(opts)
	if validator, ok := store.(backend.Validator); ok && err == nil {
		err = validator.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("simba: %w", err)
	}
	c := &Client{
		settings:   s,
		store:      store,
		owned:      owned,
		clock:      clock.New(),
		events:     newEventHub(s.logger, s.listeners),
		engine:     engine.New(s.timing, rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))),
		elections:  map[string][]*role{},
		groupViews: map[string]*observation{},
	}
	c.hooks.Store(new([]*Hook))
	c.calls, c.cancelCalls = context.WithCancel(context.Background())
	c.closings, c.cancelClosings = context.WithCancel(context.Background())
	c.step(func() {})
	return c, nil
}

// Ready waits for a live session. If ctx ends first, the error matches both the
// context's and [ErrUnavailable], and says why there is none. Nothing requires a
// call to Ready: it is for programs that want to fail early.
func (c *Client) Ready(ctx context.Context) error {
	for {
		var (
			session engine.SessionView
			closing bool
			live    <-chan struct{}
		)
		c.step(func() { session, closing, live = c.engine.Session(), c.closing, c.live.done() })
		switch {
		case closing:
			return fmt.Errorf("simba: %w", ErrClosed)
		case session.State == engine.Live:
			return nil
		case ctx.Err() != nil && session.Err == nil:
			return outOfTime(&UnavailableError{Err: engine.ErrNoAnswer}, ctx.Err())
		case ctx.Err() != nil:
			return outOfTime(&UnavailableError{Err: session.Err}, ctx.Err())
		}
		select {
		case <-live:
		case <-ctx.Done():
		}
	}
}

func (c *Client) wakeReady() {
	c.live.fire()
	c.live = signal{}
}

// Close is [Client.Shutdown] with no limit but the drain timeout. For work that has
// none, it waits one lease, since that work may be its caller.
func (c *Client) Close() error { return c.Shutdown(context.Background()) }

// Shutdown drains all work, waits for acquired locks to be released, and closes
// the session. It waits up to the finish and drain timeouts, after which it returns
// [ErrDrainTimeout], and then one second at most for the store. Only a run record
// that is being written gets longer: up to a lease, so that no tick is lost.
//
// When the context ends, so do the wait and any finish timeout, but the shutdown goes on.
// Shutdown may be called any number of times.
func (c *Client) Shutdown(ctx context.Context) error {
	c.step(func() {
		c.closing = true
		c.wakeReady()
		c.engine.Shutdown(shutdownRunner{c})
	})
	defer c.hurryAfter(ctx, c.engine.HurryAll)
	if err := c.awaitStop(ctx, &c.end); err != nil {
		return fmt.Errorf("simba: closing: %w", err)
	}
	return nil
}

type shutdownRunner struct{ *Client }

func (p shutdownRunner) Notify(n engine.Notice) {
	p.end.drain(n.TimedOut)
	go p.finish()
}

// finish runs once the drain is over and the session is being closed.
func (c *Client) finish() {
	defer c.step(c.end.finished.fire)
	c.cancelCalls()
	awaitStore(context.Background(), c.await(&c.quiet))
	c.cancelClosings()
	if c.owned != nil {
		if err := c.owned.Close(); err != nil {
			c.settings.logger.Warn("simba: closing the store's connections failed", "error", err)
		}
	}
	c.events.flush()
}
