package servertest

import (
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

// fenced begins a transaction that has fenced a lease and written a row of the ledger.
func (d *database) fenced(db *sql.DB, level sql.IsolationLevel, lease backend.Lease) *sql.Tx {
	d.t.Helper()
	tx := must(db.BeginTx(d.t.Context(), &sql.TxOptions{Isolation: level}))(d.t)
	check(d.t, d.fence(tx, pausedTerm{lease}))
	must(tx.Exec("INSERT INTO ledger VALUES (1)"))(d.t)
	return tx
}

// withLedger is withAccount, with a table for fenced writes.
func (d *database) withLedger() *database {
	account := d.withAccount()
	d.exec("CREATE TABLE IF NOT EXISTS ledger (amount int)", "GRANT SELECT, INSERT ON ledger TO "+account.user)
	return account
}

func (n node) takeOver(name string) {
	n.t.Helper()
	eventually(n.t, "the rival takes over", func() bool { return n.ask(name)[0].Outcome == backend.Granted })
}

func TestOnlyTheFencesOfAnExpiredSessionAreEnded(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		db := d.connect()
		frozen, healthy, rival := open(t, d.store()), open(t, d.store()), open(t, d.store())
		for round, level := range isolationLevels {
			if round > 0 {
				frozen = open(t, d.store())
			}
			names := numbered(level.String()[:3], 2)
			lost, kept := frozen.win(names[0]), healthy.win(names[1])
			// Two connections go back to the pool after a fence of the frozen holder.
			for _, tx := range []*sql.Tx{d.fenced(db, level, lost), d.fenced(db, level, lost)} {
				check(t, tx.Rollback())
			}
			bystander, slow := must(db.BeginTx(t.Context(), nil))(t), d.fenced(db, sql.LevelDefault, kept)
			doomed := []*sql.Tx{d.fenced(db, level, lost), d.fenced(db, level, lost)}

			rival.expect(lost.Name, backend.Held, 0)
			must(doomed[0].Exec("INSERT INTO ledger VALUES (1)"))(t)
			d.expire(frozen)
			rival.takeOver(lost.Name)
			rival.expect(kept.Name, backend.Held, 0)
			for _, tx := range doomed {
				if tx.Commit() == nil {
					t.Errorf("%v: the old holder committed after its successor was elected", level)
				}
			}
			check(t, bystander.Commit())
			check(t, slow.Commit())
			if rows := d.number("SELECT count(*) FROM ledger"); rows != int64(round+1) {
				t.Errorf("%v: the ledger has %d rows after %d healthy transactions", level, rows, round+1)
			}
		}
	})
}

func TestFrozenHolderIsSucceededByDefault(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		behind, proxy := d.proxied()
		db := behind.connect()
		holder := newClient(t, d.storeOn(db), simba.WithLeaseDuration(shortLease))
		var tx *sql.Tx
		eventually(t, "a term lasts until its fence", func() bool {
			term := must(holder.Lock("job").Acquire(limited(t)))(t)
			tx = must(db.BeginTx(t.Context(), nil))(t)
			err := d.fence(tx, term)
			if err != nil {
				check(t, tx.Rollback())
			}
			return err == nil
		})
		must(tx.Exec("INSERT INTO ledger VALUES (1)"))(t)
		proxy.Hold(faultproxy.Both)

		next := must(newClient(t, d.store()).Lock("job").Acquire(limited(t)))(t)
		defer next.Close()
		proxy.Heal()
		if err := tx.Commit(); err == nil || d.number("SELECT count(*) FROM ledger") != 0 {
			t.Errorf("the frozen holder's commit gave %v", err)
		}
	})
}

func TestFenceOfAHealthyHolderOutlastsItsLeaseDuration(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		holder := node{must(d.store().OpenSession(limited(t), backend.OpenRequest{LeaseDuration: time.Second}))(t).Session, t}
		// This stands for keep-alives that are never late.
		d.exec(d.setExpiry(holder.ID(), longLease))
		rival, tx := open(t, d.store()), d.fenced(d.connect(), sql.LevelDefault, holder.win("job"))
		for began := time.Now(); time.Since(began) < 2*time.Second; time.Sleep(50 * time.Millisecond) {
			rival.expect("job", backend.Held, 0)
		}
		check(t, tx.Commit())
	})
}

func TestFenceLeavesNothingBehind(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		db := d.connect()
		db.SetMaxOpenConns(1)
		held := open(t, d.store()).win("job")
		traces := func() (found string) {
			check(t, db.QueryRow(pick(d,
				`SELECT concat((SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'),
					(SELECT string_agg(setting, ',') FROM pg_settings WHERE name LIKE '%timeout'))`,
				`SELECT CONCAT_WS(',', (SELECT count(*) FROM simba_lease), @@wait_timeout, @@autocommit, LAST_INSERT_ID())`)).Scan(&found))
			return found
		}
		before := traces()
		tx := d.fenced(db, sql.LevelDefault, held)
		check(t, d.fence(tx, pausedTerm{held}))
		check(t, tx.Commit())
		if after := traces(); after != before {
			t.Errorf("the connection had %s, and now has %s", before, after)
		}
	})
}

func TestFenceOfAnotherAccountHoldsUntilItMayBeEnded(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		owner, stranger := d.withLedger(), d.withLedger()
		d.exec(pick(d, "SELECT", "GRANT PROCESS ON *.* TO "+stranger.user))
		holder := open(t, owner.store())
		tx := d.fenced(owner.connect(), sql.LevelDefault, holder.win("job"))
		d.expire(holder)

		var log logBuffer
		req := backend.OpenRequest{LeaseDuration: longLease, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		node{must(stranger.store().OpenSession(limited(t), req))(t).Session, t}.expect("job", backend.Busy, 0)
		if !log.has("could not be ended") {
			t.Error("the log does not say what is in the way")
		}
		right := map[*product]string{postgreSQL: "pg_signal_backend", mySQL: "CONNECTION_ADMIN ON *.*", mariaDB: "CONNECTION ADMIN ON *.*"}[d.product]
		d.exec("GRANT " + right + " TO " + stranger.user)
		open(t, stranger.store()).takeOver("job")
		if tx.Commit() == nil {
			t.Error("the old holder committed after its successor was elected")
		}
	})
}

func TestFrozenFenceIsEndedThroughPgBouncer(t *testing.T) {
	t.Parallel()
	d := throughPgBouncer(t)
	pool := pgxPool(t, d.url())
	holder := open(t, postgres.NewPool(pool))
	held := holder.win("job")
	tx := must(pool.Begin(t.Context()))(t)
	check(t, postgres.FencePgx(t.Context(), tx, pausedTerm{held}))
	d.expire(holder)
	open(t, d.store()).takeOver("job")
	if tx.Commit(t.Context()) == nil {
		t.Error("the old holder committed after its successor was elected")
	}
}

// A fence on MySQL writes a row, whose gap another fence must not have to wait for.
func TestFencesDoNotWaitForOneAnother(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		d = d.withLedger()
		held, db := open(t, d.store()).win("job"), d.connect()
		for _, level := range isolationLevels {
			var (
				open    []*sql.Tx
				fencers sync.WaitGroup
			)
			for range 3 {
				check(t, d.fenced(db, level, held).Commit())
				open = append(open, d.fenced(db, level, held))
			}
			for range 4 {
				fencers.Go(func() {
					for round := range 20 {
						tx, err := db.BeginTx(limited(t), &sql.TxOptions{Isolation: level})
						if err == nil {
							err = errors.Join(d.fence(tx, pausedTerm{held}), []func() error{tx.Commit, tx.Rollback}[round%2]())
						}
						if err != nil {
							t.Errorf("%v: %v", level, err)
							return
						}
					}
				})
			}
			fencers.Wait()
			for _, tx := range open {
				check(t, tx.Rollback())
			}
		}
	})
}
