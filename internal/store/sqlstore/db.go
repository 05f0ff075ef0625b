package sqlstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/clock"
)

// A statement that met a conflict is repeated after a random pause, whose limit
// doubles each time. For a keep-alive the limit stays at firstPause, so it tries more
// often than other writers. That is its only priority on SQLite, which has no queue.
const (
	firstPause   = time.Millisecond
	longestPause = 16 * time.Millisecond
)

// DB runs statements, each within the query timeout, and repeats those that conflict.
type DB struct {
	driver   Driver
	dialect  *Dialect
	expanded *sync.Map // statements by their templates
	timeout  time.Duration
	priority Priority
	turns    *turns
	// narrow is set while [Store.UseOneConnection] is in force.
	narrow   *atomic.Bool
	shortCut bool
	// resent, if set, is told of a statement that was sent again after its connection broke.
	resent    *bool
	freshness *freshness
}

func newDB(driver Driver, dialect *Dialect, timeout time.Duration) *DB {
	narrow, wide := new(atomic.Bool), sync.OnceValue(func() places { return placesIn(driver.Capacity()) })
	limit := func() places {
		if narrow.Load() {
			return onePlace
		}
		return wide()
	}
	return &DB{
		driver: driver, dialect: dialect, expanded: new(sync.Map), timeout: timeout,
		priority: Ordinary, turns: &turns{limit: limit}, narrow: narrow,
		freshness: &freshness{checking: make(chan struct{}, 1)},
	}
}

func (db *DB) with(priority Priority) *DB {
	other := *db
	other.priority = priority
	return &other
}

// ShortCut returns a DB that does not repeat a statement after a conflict, for
// callers that then go the long way.
func (db *DB) ShortCut() *DB {
	short := *db
	short.shortCut = true
	return &short
}

// Driver is what runs the statements.
func (db *DB) Driver() Driver { return db.driver }

func (db *DB) on(driver Driver) *DB {
	other := *db
	other.driver = driver
	return &other
}

// pin returns a DB that stays with the present SQLite file. See [Pinner].
func (db *DB) pin(ctx context.Context) (*DB, error) {
	pinner, replaceable := db.driver.(Pinner)
	if !replaceable {
		return db, nil
	}
	var pinned Driver
	err := db.try(ctx, func(ctx context.Context) (err error) {
		pinned, err = pinner.Pin(ctx)
		return err
	})
	return db.on(pinned), err
}

// Write runs a write.
func (db *DB) Write(ctx context.Context, statement string, args ...any) (written Written, err error) {
	err = db.try(ctx, func(ctx context.Context) (err error) {
		written, err = db.driver.Run(ctx, Statement{SQL: db.expand(statement), Args: args, Priority: db.priority, ShortCut: db.shortCut, Resent: db.resent})
		return err
	})
	return written, err
}

// Exec runs a write, and returns the value that it reports, or else the number of its rows.
func (db *DB) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	written, err := db.Write(ctx, statement, args...)
	if written.Reports {
		return written.Reported, err
	}
	return written.Rows, err
}

// Read is [Query] for a SELECT that must not be answered by a replica.
func Read[T any](ctx context.Context, db *DB, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	return Query(ctx, db, columns, db.dialect.BeforeRead+statement+db.dialect.AfterRead, args...)
}

// Query runs a statement, and returns its rows once it has committed. The
// function gives the places in a T for a row's columns.
func Query[T any](ctx context.Context, db *DB, columns func(*T) []any, statement string, args ...any) ([]T, error) {
	var (
		rows []T
		next T
	)
	places := columns(&next)
	collect := func(row Row) error {
		err := row.Scan(places...)
		rows = append(rows, next)
		return err
	}
	err := db.try(ctx, func(ctx context.Context) error {
		rows = rows[:0]
		_, err := db.driver.Run(ctx, Statement{SQL: db.expand(statement), Args: args, Row: collect, Priority: db.priority, ShortCut: db.shortCut, Resent: db.resent})
		return err
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func oneColumn[T any](value *T) []any { return []any{value} }

func (db *DB) expand(template string) string {
	statement, known := db.expanded.Load(template)
	if !known {
		statement = db.dialect.Expand(template)
		db.expanded.Store(template, statement)
	}
	return statement.(string)
}

func (db *DB) is(err error, fault Fault) bool {
	return err != nil && db.driver.Classify(err) == fault
}

// try runs every statement, so it is where the driver's errors are made to match those of the contract.
func (db *DB) try(ctx context.Context, attempt func(context.Context) error) error {
	if db.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, db.timeout)
		defer cancel()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := db.turns.take(ctx, db.priority); err != nil {
		return waitedInVain(err)
	}
	defer db.turns.end(db.priority)
	maxPause := longestPause
	if db.priority == forKeepAlive {
		maxPause = firstPause
	}
	var conflict error
	for limit := firstPause; ; limit = min(2*limit, maxPause) {
		err := attempt(ctx)
		if db.is(err, MissingTable) {
			db.freshness.tableMissed.Store(new(time.Now()))
		}
		if !db.shortCut && db.is(err, Conflict) {
			conflict, err = err, clock.Pause(ctx, rand.N(limit))
			if err == nil {
				continue
			}
		}
		if err != nil && conflict != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), conflict)
		}
		if db.is(err, Busy) {
			return fmt.Errorf("%w: %w", backend.ErrBusy, err)
		}
		if err != nil && db.driver.Classify(err).needsAPerson() {
			return backend.Refused(err)
		}
		return err
	}
}
