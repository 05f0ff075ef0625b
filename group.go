package simba

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/simba-go/simba/internal/engine"
	"github.com/simba-go/simba/internal/names"
)

// Group spreads a fixed number of partitions over the clients that run it under
// one name. Partition p is the lease "NAME.p", so each has one owner at a time
// and a token of its own. When members come and go, only the partitions that
// change owner are drained.
//
// It is a cheap handle: those of one client and name all refer to the same group.
type Group struct {
	client     *Client
	name       string
	partitions int
	settings   roleSettings
}

// Group returns a handle, and does not join yet. The count is from 1 to 65,536. A member
// with another count than the group works with stays out until those members have gone.
// A bad name or count is reported by the handle's methods.
func (c *Client) Group(name string, partitions int, opts ...GroupOption) *Group {
	return &Group{client: c, name: name, partitions: partitions, settings: applyOptions(c.roleSettings(), opts)}
}

func (g *Group) run(ctx context.Context, work PartitionWork, schedule *Schedule, opts []RunOption, follow func(context.Context, *role, *Term, Work)) error {
	s := applyOptions(g.settings, opts)
	if err := cmp.Or(names.ValidateGroup(g.name, g.partitions), named(g.name, s.validate())); err != nil {
		return err
	}
	r := g.client.newRole(ctx, engine.Role{Kind: engine.Group, Name: g.name, DrainTimeout: s.drain, Partitions: g.partitions, Even: s.even})
	r.giveDuty(s, schedule)
	forPartition := func(ctx context.Context, t *Term) error { return work(ctx, t, t.core.Partition()) }
	return r.run(ctx, func(ctx context.Context, t *Term) { follow(ctx, r, t, forPartition) })
}

// Run is a member of the group until ctx ends, and calls work once for each term
// of each partition that falls to it, each on a goroutine of its own. Work that
// returns nil keeps the partition. Work that fails or panics is reported and
// started again under the same term, with a backoff.
//
// It returns as [Election.Run] does.
func (g *Group) Run(ctx context.Context, work PartitionWork, opts ...RunOption) error {
	if work == nil {
		return named(g.name, errNilWork)
	}
	return g.run(ctx, work, nil, opts, func(ctx context.Context, _ *role, t *Term, work Work) {
		t.restartOnFailure(ctx, func() bool {
			outcome, _ := t.perform(ctx, 0, work)
			return outcome == OutcomeFailed
		})
	})
}

const (
	firstRestartDelay = 100 * time.Millisecond
	maxRestartDelay   = 30 * time.Second
)

func (t *Term) restartOnFailure(ctx context.Context, fails func() bool) {
	for delay := firstRestartDelay; ; delay = min(2*delay, maxRestartDelay) {
		began := time.Now()
		if !fails() {
			return
		}
		if time.Since(began) > maxRestartDelay {
			delay = firstRestartDelay
		}
		if !sleep(ctx, delay) || !t.Valid() {
			return
		}
	}
}

// Schedule is like [Group.Run], but each partition follows the schedule by
// itself, as in [Election.Schedule].
func (g *Group) Schedule(ctx context.Context, schedule Schedule, work PartitionWork, opts ...RunOption) error {
	if err := schedule.check(g.name, work != nil); err != nil {
		return err
	}
	return g.run(ctx, work, &schedule, opts, schedule.follow)
}

// Term returns this client's term for a partition, if it has a valid one.
func (g *Group) Term(partition int) (t *Term, ok bool) {
	g.client.mu.Lock()
	defer g.client.mu.Unlock()
	if running := g.client.engine.Running(engine.Group, g.name); running != nil && 0 <= partition && partition < running.Partitions {
		t = running.Runner.(*role).terms[partition]
	}
	if t == nil || !t.Valid() {
		return nil, false
	}
	return t, true
}

// Owner asks the store who holds a partition, and reports false if nobody does.
// It does not join the group.
func (g *Group) Owner(ctx context.Context, partition int) (Holder, bool, error) {
	if err := names.ValidateGroup(g.name, g.partitions); err != nil {
		return Holder{}, false, err
	}
	if partition < 0 || partition >= g.partitions {
		return Holder{}, false, fmt.Errorf("simba: group %q has no partition %d; they run from 0 to %d", g.name, partition, g.partitions-1)
	}
	return g.client.readHolder(ctx, names.Partition(g.name, partition))
}

// StepDown drains every partition and leaves the group, until a cooldown after
// the drain. It never blocks, and does nothing unless the group is running.
func (g *Group) StepDown(cooldown time.Duration) {
	g.client.stepDown(engine.Group, g.name, cooldown)
}
