package simba_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
)

// standOn starts the election "relay" on each host, in that order.
func standOn(t *testing.T, store backend.Backend, hosts ...string) (map[string]*node, *termLog) {
	nodes, terms := map[string]*node{}, &termLog{}
	for _, host := range hosts {
		n := newNode(t, store, onHost(host))
		nodes[host] = n
		start(t, func(ctx context.Context) error { return n.Election("relay").Run(ctx, terms.hold) })
	}
	return nodes, terms
}

func leaderHost(t *testing.T, n *node, name string) string {
	t.Helper()
	synctest.Wait()
	holder, _, err := n.Election(name).Leader(t.Context())
	calMust(t, err)
	return holder.Metadata["host"]
}

func TestHandoverGoesToTheNamedHost(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		nodes, terms := standOn(t, store, "a", "b", "c", "d")
		relay := newNode(t, store).Election("relay")
		nodes["b"].Election("relay").StepDown(time.Hour)
		for i, host := range []string{"d", "a", "b", "c", "a"} {
			holder, err := relay.Handover(t.Context(), simba.ToHost(host))
			calMust(t, err)
			wantEqual(t, "the new holder", holder.Metadata["host"], host)
			wantEqual(t, "its token", terms.valid()[0].Token(), holder.Token)
			wantEqual(t, "terms", len(terms.all()), i+2)
		}
		holder, err := relay.Handover(t.Context())
		if err != nil || holder.Metadata["host"] == "a" {
			t.Fatalf("a handover to anyone gave %+v, %v", holder, err)
		}
	})
}

func TestHandoverTakesNoTimeWithHints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		nodes, _ := standOn(t, memory.New(), "a", "b", "c")
		took := timed(func() {
			_, err := nodes["a"].Election("relay").Handover(t.Context(), simba.ToHost("c"))
			calMust(t, err)
		})
		if took > 50*time.Millisecond {
			t.Fatalf("it took %v", took)
		}
	})
}

func TestHandoverWithoutSuchAStandbyChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		nodes, terms := standOn(t, store, "a", "b")
		desk := newNode(t, store)
		_, err := desk.Drain(t.Context(), "b")
		calMust(t, err)
		for _, opt := range []simba.HandoverOption{nil, simba.ToHost("a"), simba.ToHost("b"), simba.ToHost("typo")} {
			_, err := desk.Election("relay").Handover(t.Context(), opt)
			wantIs(t, err, simba.ErrNoStandby)
		}
		holdAsOlderNode(t, store, "older")
		mustAcquire(t, nodes["a"], "lock")
		for name, want := range map[string]error{"older": simba.ErrNotObeyed, "lock": simba.ErrNotObeyed, "free": simba.ErrNoStandby} {
			_, err := desk.Election(name).Handover(t.Context())
			wantIs(t, err, want)
		}
		time.Sleep(lease)
		wantEqual(t, "terms, and valid ones", fmt.Sprint(len(terms.all()), len(terms.valid())), "1 1")
	})
}

func TestAnyoneLeadsIfTheTargetDies(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		nodes, terms := standOn(t, store, "a", "b", "c")
		nodes["c"].link.Fail()
		ctx, cancel := context.WithTimeout(t.Context(), lease)
		defer cancel()
		holder, err := newNode(t, store).Election("relay").Handover(ctx, simba.ToHost("c"))
		calMust(t, err)
		wantEqual(t, "the holder's token", holder.Token, terms.valid()[0].Token())
	})
}

func TestDrainMovesAllThatOthersCanTake(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		j, shards, daemons := &calJob{t: t, store: store, work: calTakes(5 * time.Minute)}, &termLog{}, &termLog{}
		deploy := func(host string) *node {
			n, _ := j.deploy(simba.Every(time.Hour), onHost(host))
			start(t, func(ctx context.Context) error { return n.Election("relay").Run(ctx, daemons.hold) })
			start(t, func(ctx context.Context) error { return n.Election("only-"+host).Run(ctx, daemons.hold) })
			for _, group := range []string{"shards", "shards-" + host} {
				start(t, func(ctx context.Context) error {
					return n.Group(group, 8).Run(ctx, func(ctx context.Context, t *simba.Term, _ int) error { return shards.hold(ctx, t) })
				})
			}
			return n
		}
		partitionsOf := func(n *node) int { return len(n.Snapshot().Groups[0].Held) }
		a, b := deploy("a"), deploy("b")
		desk, err := simba.New(store, quiet)
		calMust(t, err)
		defer desk.Close()
		mustAcquire(t, a, "lock")
		calUntil(time.Hour + time.Second)
		left, err := desk.Drain(t.Context(), "a")
		calMust(t, err)
		wantEqual(t, "nodes", left.Nodes, 1)
		left, err = desk.Drain(t.Context(), "a", simba.WaitUntilMoved())
		calMust(t, err)
		wantEqual(t, "when the job moved", time.Since(calEpoch).Truncate(time.Minute), 65*time.Minute)
		wantEqual(t, "what is left", fmt.Sprint(left.Moving, left.Kept, left.Ignored), "[] [only-a shards-a] []")
		wantEqual(t, "what the node says it keeps", len(a.eventsOf(simba.EventKeptWhileDrained)), 2)
		time.Sleep(renew)
		j.wantHistory("1h0m0s:completed")
		wantEqual(t, "leaders", leaderHost(t, b, "job")+leaderHost(t, b, "relay")+leaderHost(t, b, "only-a"), "bba")
		wantEqual(t, "partitions", partitionsOf(b), 8)

		_ = a.Close()
		a = deploy("a")
		wantIs(t, b.Close(), nil)
		time.Sleep(2 * lease)
		wantEqual(t, "terms after a restart", len(a.eventsOf(simba.EventElected)), 0)
		calMust(t, desk.Undrain(t.Context(), "a"))
		within(t, 2*renew, "the host takes work again", func() bool { return leads(a) == "[3]" && partitionsOf(a) == 8 })
	})
}

func TestAStopDoesNotWaitForARunThatADrainWaitsFor(t *testing.T) {
	calTest(t, func(t *testing.T, j *calJob) {
		j.work = calTakes(time.Hour)
		a, run := j.deploy(simba.Every(time.Minute), onHost("a"))
		j.deploy(simba.Every(time.Minute), onHost("b"))
		calUntil(61 * time.Second)
		_, err := a.Drain(t.Context(), "a")
		calMust(t, err)
		calUntil(5 * time.Minute)
		wantEqual(t, "the stop", timed(func() { wantIs(t, run.stop(), nil) }), 10*time.Second)
	})
}

func TestOnlyOneCountOfPartitionsIsWorkedAtATime(t *testing.T) {
	withAndWithoutHints(t, func(t *testing.T, store backend.Backend) {
		terms := &termLog{}
		join := func(count int) (*node, *running) {
			n := newNode(t, store)
			return n, start(t, func(ctx context.Context) error {
				return n.Group("billing", count).Run(ctx, func(ctx context.Context, term *simba.Term, _ int) error {
					terms.mu.Lock()
					for _, other := range terms.terms {
						if other.Valid() && other.Partitions() != term.Partitions() {
							t.Errorf("%s of %d begins beside %s of %d", term.Name(), count, other.Name(), other.Partitions())
						}
					}
					terms.mu.Unlock()
					defer time.Sleep(3 * time.Second)
					return terms.hold(ctx, term)
				})
			})
		}
		worked := func(count int) func() bool {
			return func() bool { valid := terms.valid(); return len(valid) == count && valid[0].Partitions() == count }
		}
		_, first := join(4)
		crashing, _ := join(4)
		waiting, third := join(8)
		time.Sleep(10 * lease)
		within(t, 0, "the old count", worked(4))
		wantMessage(t, calOnlyEvent(t, waiting, simba.EventGroupMismatch).Err, "works with 4 partitions")

		wantIs(t, first.stop(), nil)
		_, fourth := join(8)
		crashing.Group("billing", 4).StepDown(time.Minute)
		time.Sleep(2 * time.Minute)
		within(t, 0, "the old count, after a step-down", worked(4))
		crashing.link.Fail()
		within(t, lease+3*renew, "the new count", worked(8))
		_ = crashing.Close()

		join(4)
		wantIs(t, errors.Join(third.stop(), fourth.stop()), nil)
		within(t, 2*renew, "the rollback", worked(4))
	})
}

func TestAFirstCountWaitsForOlderNodesWithAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShards(t, memory.New())
		older, err := s.store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute, Metadata: map[string]string{"host": "old"}})
		calMust(t, err)
		calMust(t, older.Session.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing", "billing@3"}}))
		n := s.join()
		time.Sleep(time.Minute - time.Second)
		wantEqual(t, "terms", len(n.eventsOf(simba.EventElected)), 0)
		time.Sleep(2 * time.Second)
		wantEqual(t, "terms", len(n.eventsOf(simba.EventElected)), partitions)

		// An older node does not wait in turn.
		older, err = s.store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Hour, Metadata: map[string]string{"host": "old"}})
		calMust(t, err)
		calMust(t, older.Session.Join(t.Context(), backend.MembershipRequest{Groups: []string{"billing", "billing@3"}}))
		time.Sleep(10 * lease)
		wantEqual(t, "mismatches", len(n.eventsOf(simba.EventGroupMismatch)), 2)
	})
}
