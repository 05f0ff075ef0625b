package sqlstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// A statement that met a conflict is repeated after a random pause, whose limit
// grows. A keep-alive's does not, so it gets ahead of other writers where the
// store keeps no queue, as on SQLite.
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
	maxPause time.Duration
	// turns, unless it gives nil, keeps one connection of the pool for keep-alives.
	turns    func() chan struct{}
	shortCut bool
}

// newDBs returns the way to the store for most calls, and that for keep-alives.
func newDBs(driver Driver, dialect *Dialect, timeout time.Duration) (ordinary, urgent *DB) {
	urgent = &DB{
		driver: driver, dialect: dialect, expanded: new(sync.Map), timeout: timeout,
		maxPause: firstPause,
		turns:    func() chan struct{} { return nil },
	}
	ordinary = new(*urgent)
	ordinary.maxPause = longestPause
	ordinary.turns = sync.OnceValue(func() chan struct{} {
		if capacity := driver.Capacity(); capacity > 1 {
			return make(chan struct{}, capacity-1)
		}
		return nil
	})
	return ordinary, urgent
}

// ShortCut is for frequent statements that have a longer way to fall back on.
// They are not repeated after a conflict.
func (db *DB) ShortCut() *DB {
	short := *db
	short.shortCut = true
	return &short
}

// Exec runs a write, and returns its count.
func (db *DB) Exec(ctx context.Context, statement string, args ...any) (count int64, err error) {
	err = db.try(ctx, func(ctx context.Context) (err error) {
		count, err = db.driver.Run(ctx, Statement{SQL: db.expand(statement), Args: args, ShortCut: db.shortCut})
		return err
	})
	return count, err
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
		_, err := db.driver.Run(ctx, Statement{SQL: db.expand(statement), Args: args, Row: collect, ShortCut: db.shortCut})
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

func (db *DB) try(ctx context.Context, attempt func(context.Context) error) error {
	if db.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, db.timeout)
		defer cancel()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if turns := db.turns(); turns != nil {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return fmt.Errorf("earlier calls still wait for the store or for the connection pool: %w", ctx.Err())
		}
	}
	var conflict error
	for limit := firstPause; ; limit = min(2*limit, db.maxPause) {
		err := attempt(ctx)
		if !db.shortCut && db.is(err, Conflict) {
			conflict, err = err, pause(ctx, rand.N(limit))
			if err == nil {
				continue
			}
		}
		if err != nil && conflict != nil && ctx.Err() != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), conflict)
		}
		return err
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
