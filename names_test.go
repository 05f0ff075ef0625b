package simba_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/memory"
)

func TestUsersSeeTheirOwnNames(t *testing.T) {
	for _, name := range []string{"order/123", "..", "@written", "~x", "отчёт.1", strings.Repeat("x", 1022)} {
		synctest.Test(t, func(t *testing.T) {
			store, ctx := memory.New(), t.Context()
			n, rival := newNode(t, store), newNode(t, store)
			held := mustAcquire(t, n, name)
			wantEqual(t, "the term's name", held.Name(), name)
			wantEqual(t, "the event's name", calOnlyEvent(t, n, simba.EventElected).Name, name)
			_, err := rival.Lock(name).TryAcquire(ctx)
			wantIs(t, err, simba.ErrHeld)
			leader, _, err := rival.Election(name).Leader(ctx)
			wantIs(t, err, nil)
			wantEqual(t, "the holder's token", leader.Token, held.Token())
			wantIs(t, held.Checkpoint(ctx, []byte("half")), nil)
			wantIs(t, held.Close(), nil)
			value, _, err := mustAcquire(t, rival, name).LastCheckpoint(ctx)
			wantIs(t, err, nil)
			wantEqual(t, "the checkpoint", string(value), "half")

			terms := &termLog{}
			start(t, func(ctx context.Context) error {
				return n.Group(name, 1).Run(ctx, func(ctx context.Context, t *simba.Term, _ int) error { return terms.hold(ctx, t) })
			})
			wantEqual(t, "the partition's name", terms.valid()[0].Name(), name+".0")
			wantEqual(t, "the partitions in the snapshot", len(n.Snapshot().Groups[0].Held), 1)
			_, err = rival.Lock(name + ".0").TryAcquire(ctx)
			wantIs(t, err, simba.ErrHeld)
			listed := listStore(t, store)
			for _, stored := range slices.AppendSeq(slices.Collect(maps.Keys(listed.Holders)), maps.Keys(listed.Members)) {
				if len(stored) > 128 || stored[0] != '~' && stored != "...0" {
					t.Errorf("the store was given the name %q", stored)
				}
			}
		})
	}
}
