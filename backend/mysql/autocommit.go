package mysql

import (
	"context"
	"database/sql"
	"reflect"
	"sync"
	"time"

	"github.com/simba-go/simba/internal/store/sqlstore"
)

// autocommitMemory is how long a connection is believed to have autocommit on.
const autocommitMemory = time.Second

// autocommit makes statements commit by themselves where the server or the DSN
// says otherwise. An explicit transaction would hold its locks across a round
// trip, where a frozen client keeps them.
type autocommit struct {
	mu    sync.Mutex
	since time.Time
	on    map[any]bool // by the driver's connection, which is only compared
}

// during runs a statement with autocommit on, and leaves conn as it was.
func (a *autocommit) during(ctx context.Context, conn *sql.Conn, statement func() error) error {
	on, err := a.isOn(ctx, conn)
	if err != nil {
		return err
	}
	if on {
		return statement()
	}
	defer func() {
		if _, err := conn.ExecContext(ctx, "SET autocommit = 0"); err != nil {
			sqlstore.Discard(conn)
		}
	}()
	if _, err := conn.ExecContext(ctx, "SET autocommit = 1"); err != nil {
		return err
	}
	return statement()
}

func (a *autocommit) isOn(ctx context.Context, conn *sql.Conn) (on bool, err error) {
	var key any
	_ = conn.Raw(func(raw any) error {
		if reflect.ValueOf(raw).Comparable() {
			key = raw
		}
		return nil
	})
	a.mu.Lock()
	if time.Since(a.since) > autocommitMemory {
		a.since, a.on = time.Now(), map[any]bool{}
	}
	on = a.on[key]
	a.mu.Unlock()
	if on {
		return true, nil
	}
	if err := conn.QueryRowContext(ctx, "SELECT @@autocommit").Scan(&on); err != nil {
		return false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.on[key] = on && key != nil
	return on, nil
}
