package servertest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"testing"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/testserver"
	"github.com/simba-go/simba/simbatest"
)

// embeddingTx is made like sqlx's.
type embeddingTx struct{ *sql.Tx }

// preparingTx is made like that of GORM with PrepareStmt, which remembers each text.
type preparingTx struct {
	*sql.Tx
	texts map[string]bool
}

func (tx preparingTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	tx.texts[query] = true
	statement, err := tx.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	return statement.ExecContext(ctx, args...)
}

func (d *database) fenceTx(tx postgres.Tx, term postgres.Term) error {
	if d.product == postgreSQL {
		return postgres.FenceTx(d.t.Context(), tx, term)
	}
	return mysql.FenceTx(d.t.Context(), tx, term)
}

var longTerms = simbatest.WithClientOptions(simba.WithLeaseDuration(longLease))

func TestFenceTakesTheTransactionsOfOtherLibraries(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		holder, texts := open(t, d.store()), map[string]bool{}
		for _, wrap := range []func(*sql.Tx) postgres.Tx{
			func(tx *sql.Tx) postgres.Tx { return embeddingTx{tx} },
			func(tx *sql.Tx) postgres.Tx { return preparingTx{tx, texts} },
			func(tx *sql.Tx) postgres.Tx { return preparingTx{tx, texts} },
		} {
			held, tx := holder.winAll("a", "fenced", "z"), wrap(d.begin())
			check(t, d.fenceTx(tx, pausedTerm{held[1]}))
			if busy := holder.release(held...); !slices.Equal(busy, []string{"fenced"}) {
				t.Errorf("%T: the release found %v busy", tx, busy)
			}
			check(t, tx.Commit())
			holder.release(held[1])
			tx = wrap(d.begin())
			if err := d.fenceTx(tx, pausedTerm{held[1]}); !errors.Is(err, postgres.ErrFenced) {
				t.Errorf("%T: a released lease gave %v, want ErrFenced", tx, err)
			}
			check(t, tx.Rollback())
		}
		if len(texts) > 2 {
			t.Errorf("each term has statements of its own: %v", texts)
		}
	})
}

func TestPoolIsNoTransaction(t *testing.T) {
	for _, pool := range []any{new(sql.DB), new(sql.Conn)} {
		_, forPostgres := pool.(postgres.Tx)
		if _, forMySQL := pool.(mysql.Tx); forPostgres || forMySQL {
			t.Errorf("%T can be fenced", pool)
		}
	}
}

func TestErrFencedEndsTheTerm(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.store()
		term := must(newClient(t, store, simba.WithLeaseDuration(longLease)).Lock("job").Acquire(limited(t)))(t)
		defer term.Close()
		must(store.(backend.Breaker).Break(limited(t), backend.BreakRequest{Lease: backend.Lease{Name: "job", Token: term.Token()}}))(t)
		check(t, term.EnsureValid(0))

		tx := d.begin()
		err := d.fence(tx, term)
		check(t, tx.Rollback())
		if expired, _ := errors.AsType[*simba.TermExpiredError](err); !errors.Is(err, mysql.ErrFenced) || expired == nil || expired.Reason != simba.ReasonTakenOver {
			t.Errorf("the fence gave %v, want ErrFenced and the term's end", err)
		}
		if term.Valid() || term.Context().Err() == nil {
			t.Error("the term goes on")
		}
		if !errors.Is(postgres.ErrFenced, simba.ErrTermExpired) {
			t.Error("ErrFenced does not match ErrTermExpired")
		}
	})
}

func TestFenceSaysWhyAReadOnlyTransactionFails(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		term, _ := simbatest.NewTermOn(t, d.store(), "job", longTerms)
		tx := must(d.connect().BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))(t)
		err := d.fence(tx, term)
		if expectError(t, err, "read-only transaction", "needs no fence"); errors.Is(err, postgres.ErrFenced) || !term.Valid() {
			t.Errorf("%v has ended the term", err)
		}
	})
}

func TestFenceIsRefusedOnAServerThatSaysItIsTiDB(t *testing.T) {
	t.Parallel()
	d := mariaDB.newDatabaseAt(t, testserver.StartForTest(t, testserver.MariaDB(testserver.Volatile, "--version=8.0.11-TiDB-v8.5.0")).Addr())
	term, _ := simbatest.NewTermOn(t, d.store(), "job", longTerms)
	err := d.fence(d.begin(), term)
	expectError(t, err, "TiDB")
	if expectRefusal(t, "the fence", err, true); !term.Valid() {
		t.Error("the refusal has ended the term")
	}
}

func TestFenceFollowsTheNamedSchema(t *testing.T) {
	t.Parallel()
	d := postgreSQL.newDatabase(t)
	open(t, d.store())
	d.exec("CREATE SCHEMA sales")
	term, _ := simbatest.NewTermOn(t, d.inSchema("sales"), "job", longTerms)
	tx := must(pgxPool(t, d.url()).Begin(t.Context()))(t)
	defer func() { _ = tx.Rollback(t.Context()) }()
	check(t, postgres.FencePgx(t.Context(), tx, term))
	check(t, d.fence(d.begin("SET LOCAL search_path = ''"), term))
	if free := d.number("SELECT count(*) FROM (SELECT FROM sales.simba_lease WHERE name = 'job' FOR UPDATE SKIP LOCKED) unlocked"); free != 0 {
		t.Error("the lease's row is not locked")
	}
}

func TestTermOfSimbatestPassesTheFenceUntilItEnds(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		db := d.connect()
		fence := func(term *simba.Term) error {
			tx := must(db.BeginTx(t.Context(), nil))(t)
			return errors.Join(d.fence(tx, term), tx.Rollback())
		}
		term, control := simbatest.NewTermOn(t, d.storeOn(db), "orders/17", longTerms)
		for _, reason := range []simba.Reason{simba.ReasonStopped, simba.ReasonSteppedDown, simba.ReasonSessionExpired, simba.ReasonTakenOver} {
			check(t, fence(term))
			control.End(reason)
			if err := fence(term); !errors.Is(err, postgres.ErrFenced) || term.Reason() != reason {
				t.Errorf("after %s the fence gave %v", reason, err)
			}
			term, control = control.Next()
		}
		left := must(db.BeginTx(t.Context(), nil))(t)
		check(t, d.fence(left, term))
		control.End(simba.ReasonSessionExpired)
		if control.Next(); left.Commit() == nil {
			t.Error("a transaction that was left open committed in the next term")
		}
	})
}
