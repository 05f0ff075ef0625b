package servertest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
)

// pausedTerm believes that it is valid, as a holder does whose clock stood still.
type pausedTerm struct{ lease backend.Lease }

func (p pausedTerm) Name() string                  { return p.lease.Name }
func (p pausedTerm) Token() int64                  { return p.lease.Token }
func (pausedTerm) EnsureValid(time.Duration) error { return nil }

var isolationLevels = []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

func TestFenceHoldsOneLeaseAndStallsNothing(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		stranger := d.withAccount() // It may not end the transaction.
		for _, level := range isolationLevels {
			names := numbered(level.String()[:3], 4)
			fenced, other, unknown := names[1], names[2], names[3]
			holder, rival := open(t, d.store()), open(t, stranger.store())
			held := holder.winAll(fenced, other)
			tx := must(d.connect().BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))(t)
			check(t, d.fence(tx, pausedTerm{held[0]}))

			holder.keepAlive()
			holder.expect(fenced, backend.AlreadyGranted, held[0].Token)
			check(t, holder.Session.(backend.StateStore).WriteState(limited(t),
				backend.WriteStateRequest{Name: fenced, Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: held[0].Token}}}))
			if busy := holder.release(held...); !slices.Equal(busy, []string{fenced}) {
				t.Errorf("%v: the release found %v busy, want %s alone", level, busy, fenced)
			}
			d.expire(holder)
			rival.expect(fenced, backend.Busy, 0)
			if got := rival.ask(names[0], fenced, other, unknown); !isNewGrant(got[0], 0) || got[1].Outcome != backend.Busy ||
				!isNewGrant(got[2], held[1].Token) || !isNewGrant(got[3], 0) {
				t.Errorf("%v: got %+v, want grants of all but the second, which is busy", level, got)
			}
			check(t, tx.Commit())
			rival.winAfter(held[0])
		}
	})
}

func TestPausedHolderCannotFenceAfterItsSuccessor(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		for _, level := range isolationLevels {
			name := level.String()[:3]
			holder := open(t, d.store())
			held := holder.win(name)
			// Its snapshot still shows it as the holder.
			tx := must(d.connect().BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))(t)
			must(tx.Exec("SELECT count(*) FROM simba_state"))(t)
			d.expire(holder)
			open(t, d.store()).winAfter(held)
			err := d.fence(tx, pausedTerm{held})
			if d.product == postgreSQL && level != sql.LevelReadCommitted {
				expectError(t, err, "40001")
			} else if !errors.Is(err, postgres.ErrFenced) {
				t.Errorf("%v: the fence gave %v, want ErrFenced", level, err)
			}
			check(t, tx.Rollback())
		}
	})
}

func TestFenceTakesARealTerm(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		term := must(newClient(t, d.store()).Lock("job").Acquire(limited(t)))(t)
		tx := d.begin()
		check(t, d.fence(tx, term))
		check(t, tx.Commit())
		check(t, term.Release(limited(t)))
		if err := d.fence(d.begin(), term); !errors.Is(err, postgres.ErrFenced) || !errors.Is(err, simba.ErrTermExpired) {
			t.Errorf("after the release the fence gave %v, want ErrFenced and ErrTermExpired", err)
		}
		if err := d.fence(d.begin(), pausedTerm{backend.Lease{Name: "job", Token: term.Token()}}); !errors.Is(err, postgres.ErrFenced) {
			t.Errorf("a released lease gave %v, want ErrFenced", err)
		}
		expectError(t, d.fence(nil, term), "needs a transaction")
	})
}

func TestFencePgxThroughPgBouncer(t *testing.T) {
	t.Parallel()
	d := throughPgBouncer(t)
	pool := pgxPool(t, d.url())
	holder := open(t, postgres.NewPool(pool))
	held := holder.win("job")
	tx := must(pool.Begin(t.Context()))(t)
	defer func() { _ = tx.Rollback(t.Context()) }()
	check(t, postgres.FencePgx(t.Context(), tx, pausedTerm{held}))
	holder.keepAlive()
	if busy := holder.release(held); len(busy) != 1 {
		t.Error("a fenced lease was released")
	}
	if err := postgres.FencePgx(t.Context(), tx, pausedTerm{backend.Lease{Name: "job", Token: held.Token + 1}}); !errors.Is(err, postgres.ErrFenced) {
		t.Errorf("a wrong token gave %v, want ErrFenced", err)
	}
}

func TestBreakSaysThatAFenceIsInItsWay(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		held := open(t, store).win("job")
		tx := d.begin()
		check(t, d.fence(tx, pausedTerm{held}))
		req := backend.BreakRequest{Lease: held}
		eventually(t, "Break names the transaction", func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			_, err := store.(backend.Breaker).Break(ctx, req)
			if err == nil {
				t.Fatal("Break passed a fence")
			}
			return strings.Contains(err.Error(), "open transaction")
		})
		check(t, tx.Commit())
		// The write of a Break that timed out may land now, and leave this one nothing to do.
		must(store.(backend.Breaker).Break(limited(t), req))(t)
		open(t, store).winAfter(held)
	})
}
