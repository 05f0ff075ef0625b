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
type pausedTerm struct {
	name  string
	token int64
}

func (p pausedTerm) Name() string                  { return p.name }
func (p pausedTerm) Token() int64                  { return p.token }
func (pausedTerm) EnsureValid(time.Duration) error { return nil }

var isolationLevels = []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}

func TestFenceHoldsOneLeaseAndStallsNothing(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		for _, level := range isolationLevels {
			names := numbered(level.String()[:3], 4)
			fenced, other, unknown := names[1], names[2], names[3]
			holder, rival := open(t, d.store()), open(t, d.store())
			holder.ask(fenced, other)
			tx := must(d.connect().BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))(t)
			check(t, d.fence(tx, pausedTerm{fenced, 1}))

			holder.keepAlive()
			holder.expect(fenced, backend.AlreadyGranted, 1)
			check(t, holder.Session.(backend.StateStore).WriteState(limited(t),
				backend.WriteStateRequest{Name: fenced, Slot: "x", State: backend.State{Stamp: backend.Stamp{Token: 1}}}))
			if busy := holder.release(backend.Lease{Name: fenced, Token: 1}, backend.Lease{Name: other, Token: 1}); !slices.Equal(busy, []string{fenced}) {
				t.Errorf("%v: the release found %v busy, want %s alone", level, busy, fenced)
			}
			d.expire(holder)
			rival.expect(fenced, backend.Busy, 0)
			want := []backend.Answer{{Outcome: backend.Granted, Token: 1}, {Outcome: backend.Busy}, {Outcome: backend.Granted, Token: 2}, {Outcome: backend.Granted, Token: 1}}
			for i, got := range rival.ask(names[0], fenced, other, unknown) {
				if got.Outcome != want[i].Outcome || got.Token != want[i].Token {
					t.Errorf("%v: %s gave %+v, want %+v", level, names[i], got, want[i])
				}
			}
			check(t, tx.Commit())
			rival.expect(fenced, backend.Granted, 2)
		}
	})
}

func TestPausedHolderCannotFenceAfterItsSuccessor(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		for _, level := range isolationLevels {
			name := level.String()[:3]
			holder := open(t, d.store())
			holder.expect(name, backend.Granted, 1)
			// Its snapshot still shows it as the holder.
			tx := must(d.connect().BeginTx(t.Context(), &sql.TxOptions{Isolation: level}))(t)
			must(tx.Exec("SELECT count(*) FROM simba_state"))(t)
			d.expire(holder)
			open(t, d.store()).expect(name, backend.Granted, 2)
			err := d.fence(tx, pausedTerm{name, 1})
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
		if err := d.fence(d.begin(), pausedTerm{"job", term.Token()}); !errors.Is(err, postgres.ErrFenced) {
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
	holder.expect("job", backend.Granted, 1)
	tx := must(pool.Begin(t.Context()))(t)
	defer func() { _ = tx.Rollback(t.Context()) }()
	check(t, postgres.FencePgx(t.Context(), tx, pausedTerm{"job", 1}))
	holder.keepAlive()
	if busy := holder.release(backend.Lease{Name: "job", Token: 1}); len(busy) != 1 {
		t.Error("a fenced lease was released")
	}
	if err := postgres.FencePgx(t.Context(), tx, pausedTerm{"job", 2}); !errors.Is(err, postgres.ErrFenced) {
		t.Errorf("a wrong token gave %v, want ErrFenced", err)
	}
}

func TestServerTimeoutEndsTheFenceOfAFrozenHolder(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		holder, rival := open(t, d.store()), open(t, d.store())
		holder.expect("job", backend.Granted, 1)
		tx := d.begin()
		check(t, d.fence(tx, pausedTerm{"job", 1}))
		must(tx.Exec(pick(d, "SET LOCAL idle_in_transaction_session_timeout = '1s'", "SET SESSION wait_timeout = 1")))(t)
		d.expire(holder)
		eventually(t, "the rival takes over", func() bool { return rival.ask("job")[0].Outcome == backend.Granted })
		if tx.Commit() == nil {
			t.Error("the old holder committed after its successor was elected")
		}
	})
}

func TestBreakSaysThatAFenceIsInItsWay(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		open(t, store).expect("job", backend.Granted, 1)
		tx := d.begin()
		check(t, d.fence(tx, pausedTerm{"job", 1}))
		req := backend.BreakRequest{Lease: backend.Lease{Name: "job", Token: 1}}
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
		open(t, store).expect("job", backend.Granted, 2)
	})
}
