package simba

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/names"
)

// observation is the client's side of an [engine.Observation]. The client's lock guards it.
type observation struct {
	engine.Observation
	changed  signal
	outdated bool
	finished bool
	onFinish func()
}

// Notify implements engine.Runner.
func (o *observation) Notify(n engine.Notice) {
	o.outdated, o.finished = n.Kind == engine.Outdated, n.Kind == engine.Finished
	if o.finished && o.onFinish != nil {
		o.onFinish()
	}
	o.changed.fire()
	o.changed = signal{}
}

// Observe yields the leader, and then each change that it sees, until ctx ends or the client
// closes. It does not contend. The second value is false while nobody leads, and once the store has
// not answered for a lease. A caller that is slow gets the latest. A bad name is logged, and yields nothing.
//
// A release shows at once where the store sends hints, and otherwise within a quarter of the renew interval.
func (e *Election) Observe(ctx context.Context) iter.Seq2[Holder, bool] {
	return func(yield func(Holder, bool) bool) {
		c := e.client
		if err := ValidateName(e.name); err != nil {
			c.settings.logger.Error("simba: cannot observe the election", "error", err)
			return
		}
		o := &observation{Observation: engine.Observation{Name: e.name}}
		o.Runner = o
		c.step(func() {
			if o.finished = c.closing; !o.finished {
				c.engine.Observe(&o.Observation)
			}
		})
		defer c.step(func() { c.engine.Unobserve(&o.Observation) })
		for last := (*Holder)(nil); ctx.Err() == nil; {
			var (
				now      *Holder
				changed  <-chan struct{}
				finished bool
			)
			c.step(func() {
				if changed, finished = o.changed.done(), o.finished; o.Holders != nil {
					now = new(holderOf(o.Holders[0], c.engine.Session().ID))
				} else if o.outdated {
					now = &Holder{}
				}
			})
			if finished {
				return
			}
			if now != nil && (last == nil || now.Session != last.Session || now.Token != last.Token || now.Shared != last.Shared) {
				if last = now; !yield(*now, now.Session != "" || now.Shared) {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
}

// PartitionOf gives the partition that a key belongs to, by this handle's count: the first eight
// bytes of the key's SHA-256, as an unsigned big-endian number, modulo the count. That never changes.
// It is 0 if the count is not positive.
func (g *Group) PartitionOf(key string) int { return partitionOf(key, g.partitions) }

func partitionOf(key string, count int) int { return int(digestOf(key) % uint64(max(count, 1))) }

func digestOf(text string) uint64 {
	digest := sha256.Sum256([]byte(text))
	return binary.BigEndian.Uint64(digest[:])
}

// OwnerOf says who holds the key's partition, and reports false if nobody does. It answers from a view
// that the client keeps fresh as [Election.Observe] does, from the first call until five minutes after the last.
// It does not join the group. During a resize it goes by the count that the group works with.
//
// The answer is for routing: the owner must still check [Group.Term]. It waits for the store only if it has no
// view, as at first or after a lease without an answer, and then fails with [ErrUnavailable] when ctx or a lease ends.
func (g *Group) OwnerOf(ctx context.Context, key string) (owner Holder, held bool, err error) {
	if err := names.ValidateGroup(g.name, g.partitions); err != nil {
		return Holder{}, false, err
	}
	c := g.client
	for limited := context.Context(nil); ; {
		var changed <-chan struct{}
		c.step(func() {
			if c.closing {
				err = named(g.name, ErrClosed)
			} else if o := g.view(); o.Holders == nil {
				changed, err = o.changed.done(), &UnavailableError{Name: g.name, Err: cmp.Or(o.Err, c.engine.Session().Err, engine.ErrNoAnswer)}
			} else {
				holder := o.Holders[partitionOf(key, o.Partitions)]
				owner, held, err = holderOf(holder, c.engine.Session().ID), holder.Session != "", nil
			}
		})
		if changed == nil {
			return owner, held, err
		}
		if limited == nil {
			var cancel context.CancelFunc
			limited, cancel = context.WithTimeout(ctx, c.settings.timing.Lease)
			defer cancel()
		}
		select {
		case <-changed:
		case <-limited.Done():
			return Holder{}, false, outOfTime(err, limited.Err())
		}
	}
}

// view needs the client's lock.
func (g *Group) view() *observation {
	c := g.client
	if o := c.groupViews[g.name]; o != nil && c.engine.Use(&o.Observation) {
		return o
	}
	o := &observation{Observation: engine.Observation{Name: g.name, Partitions: g.partitions}}
	o.Runner, o.onFinish = o, func() {
		if c.groupViews[g.name] == o {
			delete(c.groupViews, g.name)
		}
	}
	c.groupViews[g.name] = o
	c.engine.Observe(&o.Observation)
	return o
}
