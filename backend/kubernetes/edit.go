package kubernetes

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/simba-go/simba/internal/clock"
)

// action is what to do with a Lease.
type action int

const (
	leave action = iota
	write
	// writeAndRepeat decides again, on what the server made of the write.
	writeAndRepeat
	erase
)

// edit is a compare-and-set that starts over when someone else writes first. It tries the cached
// copy, since a write proves that copy current. Any other outcome comes from a fresh read.
func (s *store) edit(ctx context.Context, at place, decide func(*lease) (action, error)) error {
	current, fresh := s.cache.get(at.object), false
	for conflicts := 0; ; {
		var err error
		if current == nil {
			if current, err = s.get(ctx, at); err != nil {
				return err
			}
			fresh = true
			s.cache.put(current)
		}
		next := current.clone()
		todo, err := decide(next)
		if err != nil || todo == leave {
			if fresh {
				return err
			}
			current = nil
			continue
		}
		s.cache.drop(at.object)
		if todo == erase {
			err = s.remove(ctx, at.object, next.unchanged())
		} else if current, err = s.put(ctx, next); err == nil {
			s.cache.put(current)
		}
		switch {
		case errors.Is(err, errConflict), errors.Is(err, errMissing):
			if current = nil; fresh {
				conflicts++
				_ = clock.Pause(ctx, rand.N(time.Millisecond<<min(conflicts, 8))) // The next read reports an ended context.
			}
		case err != nil || todo != writeAndRepeat:
			return err
		default:
			fresh = true
		}
	}
}

// erase deletes a Lease whatever it holds, provided that it is ours.
func (s *store) erase(ctx context.Context, at place) error {
	return s.edit(ctx, at, func(l *lease) (action, error) {
		if !l.exists() {
			return leave, nil
		}
		return erase, nil
	})
}

// few is how many Leases one call reads singly, and works on at once.
const few = 8

// forEach does some items at once, and stops at the first error.
func forEach[T any](ctx context.Context, items []T, do func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(few)
	for i, item := range items {
		group.Go(func() error { return do(ctx, i, item) })
	}
	return group.Wait()
}

const (
	maxCacheBytes = 16 << 20
	// leaseBytes is about what a Lease takes without its annotations.
	leaseBytes = 1 << 10
)

// cache has the Leases that this process saw last. Any of them may be out of date.
type cache struct {
	mu     sync.Mutex
	leases map[string]*lease
	bytes  int
}

func (c *cache) get(object string) *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leases[object]
}

func (c *cache) put(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leases == nil {
		c.leases = map[string]*lease{}
	}
	c.dropLocked(l.Metadata.Name)
	for other := range c.leases {
		if c.bytes <= maxCacheBytes {
			break
		}
		c.dropLocked(other)
	}
	c.leases[l.Metadata.Name] = l
	c.bytes += leaseBytes + l.annotationBytes()
}

func (c *cache) drop(object string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(object)
}

func (c *cache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leases, c.bytes = nil, 0
}

func (c *cache) dropLocked(object string) {
	if l := c.leases[object]; l != nil {
		delete(c.leases, object)
		c.bytes -= leaseBytes + l.annotationBytes()
	}
}
