package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"sync"
	"time"
)

const (
	// A pool that allows no more than fewConnections has none to spare.
	fewConnections = 2
	// keptCheck is how soon a kept connection follows a pool that was closed or made smaller.
	keptCheck = time.Second
	// After longestKeep a connection passes through its pool, which may then retire it.
	longestKeep = time.Minute
)

// kept is the [Lender] of a connection that is kept back from a *sql.DB, which cannot
// be made to dial one beyond its limit.
type kept struct {
	pool stdPool

	mu    sync.Mutex
	idle  *sql.Conn // nil while it is lent, and until one could be had
	since time.Time
	check *time.Timer // nil once the connection is given up
}

func (p stdPool) SetAside() (Lender[*sql.Conn], func()) {
	k := &kept{pool: p}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.check = time.AfterFunc(keptCheck, k.followPool)
	return k, k.giveUp
}

func (k *kept) Get(ctx context.Context) (*sql.Conn, error) {
	if conn := k.takeIdle(); conn != nil {
		if k.pool.canSpare() && (time.Since(k.since) < longestKeep || k.pool.Full()) && isSound(ctx, conn) {
			return conn, nil
		}
		k.pool.Put(conn)
	}
	k.since = time.Now()
	return k.pool.Get(ctx)
}

func (k *kept) Put(conn *sql.Conn) {
	if !k.pool.canSpare() {
		k.pool.Put(conn)
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.idle = conn
}

func (k *kept) takeIdle() (conn *sql.Conn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	conn, k.idle = k.idle, nil
	return conn
}

func (k *kept) giveBack() {
	if conn := k.takeIdle(); conn != nil {
		k.pool.Put(conn)
	}
}

func (k *kept) followPool() {
	closed := k.pool.isClosed()
	if !k.pool.canSpare() {
		k.giveBack()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.check != nil && !closed {
		k.check.Reset(keptCheck)
	}
}

func (k *kept) giveUp() {
	k.mu.Lock()
	k.check.Stop()
	k.check = nil
	k.mu.Unlock()
	k.giveBack()
}

// GiveBackKept returns the pool's kept connection to it, unless that is in use. The next
// statement keeps one again.
func GiveBackKept(db *sql.DB) {
	pool := stdPool{db}
	if r := joinReserve[*sql.Conn](pool); r != nil {
		r.Lender.(*kept).giveBack()
		r.leave(pool)
	}
}

// isSound makes the checks that database/sql makes before it reuses a connection.
func isSound(ctx context.Context, conn *sql.Conn) bool {
	err := conn.Raw(func(raw any) error {
		if validator, can := raw.(driver.Validator); can && !validator.IsValid() {
			return driver.ErrBadConn
		}
		if resetter, can := raw.(driver.SessionResetter); can {
			return resetter.ResetSession(ctx)
		}
		return nil
	})
	return !errors.Is(err, driver.ErrBadConn) && !errors.Is(err, sql.ErrConnDone)
}

func (p stdPool) canSpare() bool {
	capacity := p.db.Stats().MaxOpenConnections
	return (capacity == 0 || capacity > fewConnections) && !p.isClosed()
}

// ended is a context with which a pool lends nothing.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// isClosed has no more direct way to ask: a closed pool says so before it looks at the context.
func (p stdPool) isClosed() bool {
	_, err := p.db.Conn(ended)
	return !errors.Is(err, context.Canceled)
}
