package goredis

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	driver "github.com/redis/go-redis/v9"

	"github.com/simba-go/simba/backend/redis"
	"github.com/simba-go/simba/internal/clock"
	"github.com/simba-go/simba/internal/store/redissentinel"
)

// followInterval is how often a follower asks for the primary while nothing fails.
const followInterval = time.Second

// follower is the client of a Sentinel URL. The driver's failover client listens to one
// Sentinel, which may be silent, or cut off with an old primary. The follower asks them
// all, and keeps a plain client for the server that they name.
type follower struct {
	// template is never used for a call. It has the options for the data servers.
	template *driver.Client
	dialer   dialer
	quorum   *redissentinel.Quorum

	mu      sync.Mutex
	client  *driver.Client // nil until a Sentinel has answered
	primary redissentinel.Primary
	// inDoubt says that a call has failed since the Sentinels were last asked.
	inDoubt bool

	lifetime  context.Context
	end       context.CancelFunc
	following sync.WaitGroup
}

func newFollower(template *driver.Client, opts *driver.FailoverOptions) *follower {
	f := &follower{template: template, dialer: opts.Dialer, quorum: redissentinel.New(opts)}
	f.lifetime, f.end = context.WithCancel(context.Background())
	return f
}

// current asks the Sentinels first if there is cause. If they do not answer, the last primary will do.
func (f *follower) current(ctx context.Context) (adapter, error) {
	f.mu.Lock()
	client, ask := f.client, f.client == nil || f.inDoubt
	f.inDoubt = false
	f.mu.Unlock()
	if !ask {
		return adapter{client}, nil
	}
	client, err := f.follow(ctx)
	if client == nil {
		return adapter{}, err
	}
	return adapter{client}, nil
}

// follow moves to the server that the Sentinels name. It returns the client that is then in use, if any.
func (f *follower) follow(ctx context.Context) (*driver.Client, error) {
	named, err := f.quorum.Locate(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.lifetime.Err() != nil:
		return nil, driver.ErrClosed
	case err != nil:
		return f.client, err
	case f.client == nil:
		f.following.Go(f.keepFollowing)
	case named.Addr == f.primary.Addr:
		f.primary.Epoch = max(f.primary.Epoch, named.Epoch)
		return f.client, nil
	case !named.Agreed && named.Epoch <= f.primary.Epoch:
		return f.client, nil // A minority has missed a failover.
	default:
		_ = f.client.Close() // This ends the calls that wait for the old primary.
	}
	opts := optionsOf(f.template)
	opts.Addr, opts.NodeAddress, opts.Dialer = named.Addr, "", f.dialer
	f.client, f.primary = driver.NewClient(opts), named
	return f.client, nil
}

func (f *follower) keepFollowing() {
	for clock.Pause(f.lifetime, followInterval) == nil {
		_, _ = f.follow(f.lifetime)
	}
}

func (f *follower) doubt() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.inDoubt = true
}

func (f *follower) Vouch(ctx context.Context, runID string, maxAge time.Duration) (time.Duration, error) {
	age, err := f.quorum.Vouch(ctx, runID, maxAge)
	if errors.Is(err, redissentinel.ErrOutvoted) {
		f.doubt()
	}
	return age, err
}

func (f *follower) Describe() redis.Description { return adapter{f.template}.Describe() }

func (f *follower) Run(ctx context.Context, batch redis.Batch) []redis.Reply {
	primary, err := f.current(ctx)
	if err != nil {
		return slices.Repeat([]redis.Reply{{Err: err}}, len(batch.Calls))
	}
	replies := primary.Run(ctx, batch)
	if slices.ContainsFunc(replies, func(reply redis.Reply) bool { return mayHaveMoved(reply.Err) }) {
		f.doubt()
	}
	return replies
}

func mayHaveMoved(err error) bool {
	_, answered := errors.AsType[driver.Error](err)
	return err != nil && (!answered || driver.IsReadOnlyError(err))
}

func (f *follower) Primaries(context.Context) ([]redis.Scripting, error) {
	return []redis.Scripting{f}, nil
}

func (f *follower) ReadConfig(ctx context.Context, pattern string) (map[string]string, error) {
	primary, err := f.current(ctx)
	if err != nil {
		return nil, err
	}
	return primary.ReadConfig(ctx, pattern)
}

func (f *follower) Subscribe(ctx context.Context) (redis.Subscription, error) {
	primary, err := f.current(ctx)
	if err != nil {
		return nil, err
	}
	return primary.Subscribe(ctx)
}

func (f *follower) Close() (err error) {
	f.mu.Lock()
	f.end()
	if f.client != nil {
		err = f.client.Close()
	}
	f.mu.Unlock()
	f.following.Wait()
	return errors.Join(err, f.quorum.Close(), f.template.Close())
}
