// Package redissentinel asks all the Sentinels of a primary which server they name.
package redissentinel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	askTimeout = 3 * time.Second
	// directPatience is how long the Sentinels have to answer for themselves, before
	// what the others have heard from them will do.
	directPatience = 200 * time.Millisecond
	// memory is how long a Sentinel counts after the last mention of it. One that was
	// just reset knows no others, and must not pass for a majority.
	memory = time.Minute
)

// Quorum is the Sentinels that watch one primary. It is safe for concurrent use.
type Quorum struct {
	opts redis.FailoverOptions

	mu        sync.Mutex
	sentinels map[string]*sentinel // by address
	size      int
	sizeAt    time.Time
	// indirectAt is when a call last waited directPatience in vain. If a majority has never
	// answered directly, most Sentinels are probably unreachable from this host, and calls
	// skip that wait for a while.
	indirectAt time.Time
	everDirect bool
	closed     bool
}

type sentinel struct {
	client      *redis.Client
	mentionedAt time.Time
}

// New does not call any Sentinel.
func New(opts *redis.FailoverOptions) *Quorum {
	q := &Quorum{sentinels: map[string]*sentinel{}}
	if opts != nil {
		q.opts = *opts
		q.opts.SentinelAddrs = slices.Clone(opts.SentinelAddrs)
	}
	return q
}

// Vouch fails unless a majority of the Sentinels name the server with this run id. Those
// that do not answer count if one that names it has heard from them within maxAge: had
// they named a later primary, it would have followed them. The result is the age of the
// oldest such report that was needed.
func (q *Quorum) Vouch(ctx context.Context, runID string, maxAge time.Duration) (age time.Duration, err error) {
	patient, outvoted := q.patient(), false
	err = q.canvass(ctx, runID, func(votes *tally, late bool) (enough bool) {
		if outvoted = votes.outvoted(); outvoted {
			return true
		}
		age, enough = votes.majority(maxAge)
		return enough && (age == 0 || late || !patient)
	})
	switch {
	case err != nil:
		return 0, err
	case outvoted:
		return 0, ErrOutvoted
	}
	q.noteMajority(age > 0, patient)
	return age, nil
}

// Primary is the server that some Sentinels name.
type Primary struct {
	Addr string
	// Epoch rises with each failover.
	Epoch int64
	// Agreed says that a majority name it.
	Agreed bool
}

// Locate finds the primary. It goes by a majority, or if that is slow to answer, by the
// Sentinel that knows of the latest failover. So a silent one delays it little.
func (q *Quorum) Locate(ctx context.Context) (found Primary, err error) {
	patient := q.patient()
	err = q.canvass(ctx, "", func(votes *tally, late bool) bool {
		found = votes.likeliest()
		return found.Agreed || found.Addr != "" && (late || !patient)
	})
	return found, err
}

// Dial connects to the primary, as a failover client's dialer would.
func (q *Quorum) Dial(ctx context.Context, network, _ string) (net.Conn, error) {
	found, err := q.Locate(ctx)
	switch {
	case err != nil:
		return nil, err
	case q.opts.Dialer != nil:
		return q.opts.Dialer(ctx, network, found.Addr)
	}
	return redis.NewDialer(&redis.Options{TLSConfig: q.opts.TLSConfig})(ctx, network, found.Addr)
}

// canvass asks all the Sentinels at once, until their answers are enough. It is late once
// directPatience is over, or none is left to answer.
func (q *Quorum) canvass(ctx context.Context, runID string, enough func(votes *tally, late bool) bool) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	addrs, size := q.known()
	votes, views := newTally(runID, size), make(chan view)
	asked, pending := map[string]bool{}, 0
	askAll := func(addrs []string) {
		for _, addr := range addrs {
			if !asked[addr] {
				asked[addr] = true
				pending++
				go q.askInto(ctx, addr, views)
			}
		}
	}
	askAll(addrs)
	patience := time.NewTimer(directPatience)
	defer patience.Stop()
	for late := false; pending > 0; {
		select {
		case v := <-views:
			pending--
			votes.add(v)
			askAll(q.learn(v))
		case <-patience.C:
			late = true
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", votes.failure(), ctx.Err())
		}
		if enough(votes, late || pending == 0) {
			return nil
		}
	}
	return votes.failure()
}

func (q *Quorum) patient() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.everDirect || time.Since(q.indirectAt) > memory
}

func (q *Quorum) noteMajority(indirect, patient bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !indirect {
		q.everDirect = true
	} else if patient {
		q.indirectAt = time.Now()
	}
}

// known gives the addresses to ask, and how many Sentinels there were lately.
func (q *Quorum) known() (addrs []string, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Since(q.sizeAt) > memory {
		q.size = 0
	}
	addrs = slices.Clone(q.opts.SentinelAddrs)
	for addr := range q.sentinels {
		addrs = append(addrs, addr)
	}
	return addrs, q.size
}

// learn notes the Sentinels that a view mentions and returns their addresses. It forgets
// those that nobody has mentioned for long.
func (q *Quorum) learn(v view) (addrs []string) {
	if v.err != nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if size := len(v.peers) + 1; size >= q.size {
		q.size, q.sizeAt = size, time.Now()
	}
	for _, p := range v.peers {
		addrs = append(addrs, p.addr)
	}
	for addr, known := range q.sentinels {
		if addr == v.addr || slices.Contains(addrs, addr) || slices.Contains(q.opts.SentinelAddrs, addr) {
			known.mentionedAt = time.Now()
		} else if time.Since(known.mentionedAt) > memory {
			delete(q.sentinels, addr)
			_ = known.client.Close()
		}
	}
	return addrs
}

func (q *Quorum) askInto(ctx context.Context, addr string, views chan<- view) {
	v := view{err: redis.ErrClosed}
	if client := q.clientOf(addr); client != nil {
		v = ask(ctx, client, q.opts.MasterName)
	}
	v.addr = addr
	select {
	case views <- v:
	case <-ctx.Done():
	}
}

// clientOf returns nil after Close.
func (q *Quorum) clientOf(addr string) *redis.Client {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return nil
	}
	if q.sentinels[addr] == nil {
		q.sentinels[addr] = &sentinel{mentionedAt: time.Now(), client: redis.NewClient(&redis.Options{
			Addr: addr, Username: q.opts.SentinelUsername, Password: q.opts.SentinelPassword,
			Dialer: q.opts.Dialer, TLSConfig: q.opts.TLSConfig, DialTimeout: askTimeout, DialerRetries: 1,
			Protocol: 2, MaxRetries: -1, ContextTimeoutEnabled: true, DisableIdentity: true,
			PoolSize: 4, PipelinePoolSize: -1, ReadBufferSize: 4096, WriteBufferSize: 4096,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		})}
	}
	return q.sentinels[addr].client
}

// Close frees the connections.
func (q *Quorum) Close() (err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	for _, known := range q.sentinels {
		err = errors.Join(err, known.client.Close())
	}
	clear(q.sentinels)
	return err
}
