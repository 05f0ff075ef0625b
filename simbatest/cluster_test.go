package simbatest_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/simbatest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const lease = 15 * time.Second

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantIs(t *testing.T, what string, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("%s: got %v, want %v", what, err, target)
	}
}

func elect(work simba.Work) simbatest.Program {
	return func(ctx context.Context, client *simba.Client) error { return client.Election("report").Run(ctx, work) }
}

func TestEachFaultMovesTheLead(t *testing.T) {
	type node = *simbatest.Node
	for name, tc := range map[string]struct {
		fault, mend func(node)
		takes       time.Duration
		reason      simba.Reason
	}{
		"cut":          {node.Cut, node.Heal, lease, simba.ReasonDeadlinePassed},
		"pause":        {node.Pause, node.Resume, lease, simba.ReasonDeadlinePassed},
		"slow":         {func(n node) { n.Slow(lease) }, node.Heal, lease, simba.ReasonDeadlinePassed},
		"lost replies": {node.LoseReplies, node.Heal, lease, simba.ReasonDeadlinePassed},
		"crash":        {node.Crash, node.Restart, lease, simba.ReasonSessionExpired},
		"stop":         {node.Stop, node.Restart, 0, simba.ReasonStopped},
	} {
		t.Run(name, func(t *testing.T) {
			simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
				terms := make(chan *simba.Term, 10)
				program := elect(func(_ context.Context, t *simba.Term) error { terms <- t; return nil })
				a, b := c.Start("a", program), c.Start("b", program)
				want(t, "the first leader", c.Leader("report"), a)
				tc.fault(a)
				took := c.Await("b to lead", func() bool { return c.Leader("report") == b })
				if took < tc.takes || took > tc.takes+time.Second {
					t.Errorf("the failover took %v, want %v", took, tc.takes)
				}
				want(t, "the reason", (<-terms).Reason(), tc.reason)
				tc.mend(a)
				b.Stop()
				want(t, "the last leader", c.AwaitLeader("report"), a)
			})
		})
	}
}

func TestExpireSession(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		a, b := c.Start("a", nil), c.Start("b", nil)
		acquire := func(n *simbatest.Node) *simba.LockTerm {
			held, err := n.Client().Lock("invoice").TryAcquire(t.Context())
			wantIs(t, "acquiring", err, nil)
			want(t, "the holder", c.Leader("invoice"), n)
			return held
		}
		first := acquire(a)
		a.ExpireSession()
		want(t, "the reason", first.Reason(), simba.ReasonSessionExpired)

		second := acquire(b)
		b.Cut()
		b.ExpireSession()
		c.Advance(time.Second)
		acquire(a)
		want(t, "valid while cut off", second.Valid(), true)
	})
}

func TestStoreDown(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		a := c.Start("a", runReport)
		c.StoreDown()
		_, _, err := a.Client().Election("report").Leader(t.Context())
		wantIs(t, "asking the store", err, simba.ErrUnavailable)
		c.Advance(2 * time.Second)
		want(t, "the leader within its lease", c.Leader("report"), a)
		c.Advance(time.Second)
		want(t, "the leader after it", c.Leader("report").String(), "nobody")
		c.StoreUp()
		c.AwaitLeader("report")
		holder, _, _ := a.Client().Election("report").Leader(t.Context())
		want(t, "the host", holder.Metadata["host"], "a")
	}, nil, simbatest.WithClientOptions(simba.WithLeaseDuration(3*time.Second)))
}

func TestGateHoldsAPausedNodeAndStopsACrashedOne(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		passed := make(chan error, 10)
		a := c.Start("a", elect(func(ctx context.Context, _ *simba.Term) error {
			time.Sleep(time.Second)
			passed <- simbatest.Gate(ctx)
			return nil
		}))
		a.Pause()
		c.Advance(2 * lease)
		want(t, "passes while paused", len(passed), 0)
		a.Resume()
		want(t, "passes once resumed", len(passed), 1)
		wantIs(t, "the late pass", <-passed, nil)

		c.AwaitLeader("report")
		a.Pause()
		c.Advance(2 * time.Second)
		a.Crash()
		wantIs(t, "after a crash", <-passed, simbatest.ErrCrashed)
		wantIs(t, "off any node", simbatest.Gate(t.Context()), nil)
	})
}

func TestOnlyAStopFlushes(t *testing.T) {
	for name, tc := range map[string]struct {
		end     func(*simbatest.Cluster, *simbatest.Node)
		flushed bool
	}{
		"stop":  {func(_ *simbatest.Cluster, n *simbatest.Node) { n.Stop() }, true},
		"crash": {func(_ *simbatest.Cluster, n *simbatest.Node) { n.Crash() }, false},
		"crash while suspended": {func(c *simbatest.Cluster, n *simbatest.Node) {
			c.StoreDown()
			c.Advance(lease / 2)
			c.StoreUp()
			n.Crash()
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
				tc.end(c, c.Start("a", elect(func(ctx context.Context, t *simba.Term) error {
					<-ctx.Done()
					return t.Checkpoint(t.Context(), []byte("flushed"))
				})))
				want(t, "the leader", c.Leader("report"), nil)
				held, err := c.Start("b", nil).Client().Lock("report").Acquire(t.Context())
				wantIs(t, "acquiring", err, nil)
				_, found, err := held.LastCheckpoint(t.Context())
				wantIs(t, "reading", err, nil)
				want(t, "flushed", found, tc.flushed)
			})
		})
	}
}

func TestLeaderOfPartitions(t *testing.T) {
	simbatest.Run(t, func(t *testing.T, c *simbatest.Cluster) {
		member := func(ctx context.Context, client *simba.Client) error {
			return client.Group("billing", 4, simba.WithEvenSpread()).Run(ctx, func(context.Context, *simba.Term, int) error { return nil })
		}
		a, b := c.Start("a", member), c.Start("b", member)
		c.Advance(lease)
		owned := map[*simbatest.Node]int{}
		for p := range 4 {
			owned[c.Leader("billing."+strconv.Itoa(p))]++
		}
		want(t, "the partitions of a and b", [2]int{owned[a], owned[b]}, [2]int{2, 2})
	})
}

// The bubble panics if a goroutine is left.
func TestRunEndsNodesInAnyState(t *testing.T) {
	simbatest.Run(t, func(_ *testing.T, c *simbatest.Cluster) {
		c.Start("deaf", elect(func(context.Context, *simba.Term) error { time.Sleep(10 * time.Minute); return nil })).Crash()
		c.Start("cut", runReport).Cut()
		c.Start("paused", runReport).Pause()
		c.Start("slow", runReport).Slow(time.Minute)
		c.Start("restarted", runReport).Restart()
		c.Advance(lease)
		c.StoreDown()
	})
}
