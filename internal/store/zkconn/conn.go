// Package zkconn reads a ZooKeeper store's settings and opens connections to it.
//
// It wraps go-zookeeper/zk to give what a lease needs and the driver lacks: a
// connection that ends with its first session, the negotiated timeout, TLS,
// contexts, and watches that keep nothing on the client.
package zkconn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/simba-go/simba/backend"
)

// Options describes the session that [Dial] asks for.
type Options struct {
	// SessionTimeout is what to ask for; [Conn.Timeout] is what the server granted.
	SessionTimeout time.Duration
	// OnChange, if set, is told of each watch that fires, before any later reply
	// reaches its caller. It must not block.
	OnChange func(zk.Event)
	// OnLink, if set, is called after [Conn.Link] or [Conn.Over] has changed. It
	// must not block.
	OnLink func()
}

// Conn is one ZooKeeper session. It moves from server to server as it must, and
// never goes on into another session. Its owner must close it, even once it is over.
type Conn struct {
	// Conn's calls take no context, and wait while there is no link: see [Call].
	*zk.Conn

	cfg     Config
	opts    Options
	hosts   *hosts
	watches watchRequests
	stopped <-chan zk.Event // closed when the driver's goroutines have ended

	life context.Context // ends with the session
	end  context.CancelFunc

	closing atomic.Bool

	mu       sync.Mutex
	socket   *Link // the latest, in whatever state
	link     *Link // nil unless the socket is open and has the session
	id       int64
	timeout  time.Duration
	failures int // since the last handshake
	refusals int // those of the failures that were over a certificate
	lastErr  error
	changed  chan struct{}
}

// Dial opens a session and presents the credentials. It gives up when every
// server has failed once, or after the connection timeout.
func Dial(ctx context.Context, cfg Config, opts Options) (*Conn, error) {
	if err := errors.Join(cfg.Validate(), ctx.Err()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, cfg.ConnectionTimeout,
		fmt.Errorf("connection-timeout of %v passed", cfg.ConnectionTimeout))
	defer cancel()
	servers, _ := cfg.servers()
	opts.SessionTimeout = min(opts.SessionTimeout, math.MaxInt32*time.Millisecond)
	c := &Conn{cfg: cfg, opts: opts, changed: make(chan struct{})}
	c.life, c.end = context.WithCancel(context.Background())
	c.hosts = &hosts{life: c.life}
	var err error
	c.Conn, c.stopped, err = zk.Connect(servers, opts.SessionTimeout, zk.WithHostProvider(c.hosts), zk.WithDialer(c.dial),
		zk.WithEventCallback(c.onEvent), zk.WithLogger(silence{}), zk.WithLogInfo(false))
	if err != nil {
		return nil, err
	}
	if _, err = c.await(ctx, len(servers)); err == nil {
		err = c.authenticate(ctx)
	}
	if err != nil {
		_ = c.Close(ctx) // The session, if there is one, owns nothing.
		return nil, err
	}
	return c, nil
}

// authenticate repeats itself if the link changed, as the driver may have made
// the new one before it had noted the credentials.
func (c *Conn) authenticate(ctx context.Context) error {
	for c.cfg.Credentials != "" {
		link, err := Call(ctx, c, func(link *Link) (*Link, error) {
			return link, c.AddAuth(c.cfg.AuthScheme, []byte(c.cfg.Credentials))
		})
		if err != nil {
			return fmt.Errorf("authenticating with scheme %q: %w", c.cfg.AuthScheme, err)
		}
		if link == c.Link() {
			break
		}
	}
	return nil
}

func (c *Conn) onEvent(event zk.Event) {
	if event.Path != "" && c.opts.OnChange != nil {
		c.opts.OnChange(event)
	}
}

// ID is the session's id. Unlike SessionID, it stays when the session has expired.
func (c *Conn) ID() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.id
}

// Timeout is the shortest session timeout that any server has granted the session.
func (c *Conn) Timeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timeout
}

// Link returns the present link, or nil. If it is the same after some calls as it
// was before, they all went over it.
func (c *Conn) Link() *Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link
}

// Over says whether the session is known to have expired, or has been closed.
func (c *Conn) Over() bool { return c.life.Err() != nil }

func (c *Conn) await(ctx context.Context, maxFailures int) (*Link, error) {
	for {
		c.mu.Lock()
		link, failures, lastErr, changed := c.link, c.failures, c.lastErr, c.changed
		if failures >= c.hosts.Len() && c.refusals == failures {
			lastErr = backend.Refused(lastErr) // Beside a server that is down, one bad certificate is an outage.
		}
		c.mu.Unlock()
		switch {
		case c.Over():
			return nil, zk.ErrSessionExpired
		case link != nil:
			return link, nil
		case ctx.Err() != nil && lastErr == nil:
			return nil, fmt.Errorf("no ZooKeeper server answered: %w", context.Cause(ctx))
		case ctx.Err() != nil:
			return nil, fmt.Errorf("no ZooKeeper server answered: %w; the last error was: %w", context.Cause(ctx), lastErr)
		case failures >= maxFailures:
			return nil, fmt.Errorf("no ZooKeeper server answered: %w", lastErr)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

// update changes the state under the lock, and wakes those who wait for it.
func (c *Conn) update(change func()) {
	c.mu.Lock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
	c.mu.Unlock()
	if c.opts.OnLink != nil {
		c.opts.OnLink()
	}
}

// Call waits for a link, then runs calls and waits for them, all within the
// context. If that ends first, they go on in the background. Once the session is over, the error
// matches [zk.ErrSessionExpired]. A refused login or a missing right matches
// [backend.ErrRefused].
func Call[T any](ctx context.Context, c *Conn, calls func(*Link) (T, error)) (none T, _ error) {
	link, err := c.await(ctx, math.MaxInt)
	if err != nil {
		return none, err
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = calls(link)
		switch {
		case errors.Is(err, zk.ErrSessionMoved):
			link.fail(err) // The leader takes no writes from this link any more.
		case errors.Is(err, zk.ErrSessionExpired):
			c.update(c.end)
		case err != nil && c.Over():
			err = zk.ErrSessionExpired
		case errors.Is(err, zk.ErrNoAuth), errors.Is(err, zk.ErrAuthFailed), errors.Is(err, zk.ErrInvalidACL):
			err = backend.Refused(err)
		}
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, fmt.Errorf("%s did not answer: %w", link.server, ctx.Err())
	}
}

// Close ends the session, waiting within the context for a link on which to say
// so. Whatever it returns, the connection and its goroutines stop, within three
// seconds of the context's end. After an error the session may last until its timeout.
func (c *Conn) Close(ctx context.Context) error {
	if c.closing.Swap(true) {
		return nil
	}
	var link *Link
	var err error
	if c.ID() != 0 {
		link, err = c.await(ctx, math.MaxInt)
	}
	over := errors.Is(err, zk.ErrSessionExpired)
	if over {
		// The backend also ends a session whose node was deleted. The servers still keep
		// that one, so tell them if there is a link.
		link, err = c.Link(), nil
	}
	done := make(chan error, 1)
	var socket *Link
	c.update(func() {
		c.end()
		socket = c.socket
	})
	go func() {
		cut := func() {
			if socket != nil {
				socket.fail(errors.New("the server did not confirm the end of the session"))
			}
		}
		if link == nil {
			cut()
		}
		c.Conn.Close()
		stop := context.AfterFunc(ctx, cut)
		for range c.stopped {
		}
		stop()
		if link != nil && !over {
			done <- link.failure()
		}
		close(done)
	}()
	select {
	case failure := <-done:
		return errors.Join(err, failure)
	case <-ctx.Done():
		if link != nil && !over {
			return ctx.Err()
		}
		return err
	}
}

// Abandon stops the connection without telling the servers, which keep the session
// and its nodes until the timeout has passed.
func (c *Conn) Abandon(ctx context.Context) {
	var socket *Link
	c.update(func() {
		c.end()
		socket = c.socket
	})
	socket.fail(nil)
	_ = c.Close(ctx) // With no link and no way to get one, it only stops the driver.
}

// silence keeps the driver off the standard logger. Its errors reach the callers.
type silence struct{}

func (silence) Printf(string, ...any) {}
