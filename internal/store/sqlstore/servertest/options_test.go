package servertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/mysql"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/faultproxy"
)

func (d *database) storeWith(forPostgres postgres.Option, forMySQL mysql.Option) backend.Backend {
	db := d.connect()
	return pick(d, postgres.New(db, forPostgres), mysql.New(db, forMySQL))
}

func TestWithCreateSchema(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		keeping := d.storeWith(postgres.WithCreateSchema(false), mysql.WithCreateSchema(false))
		expectError(t, openError(t, keeping), "create-schema is off")
		if n := d.tables(); n != 0 {
			t.Errorf("%d tables were created", n)
		}
		open(t, d.storeWith(postgres.WithCreateSchema(true), mysql.WithCreateSchema(true)))
		open(t, keeping).win("job")
	})
}

func TestWithQueryTimeout(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		const timeout = 50 * time.Millisecond
		silent, proxy := d.proxied()
		proxy.Hold(faultproxy.Both)
		store := silent.storeWith(postgres.WithQueryTimeout(timeout), mysql.WithQueryTimeout(timeout))
		ctx, began := limited(t), time.Now()
		_, err := store.Holders(ctx, backend.HoldersRequest{Names: []string{"job"}})
		if took := time.Since(began); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || took < timeout {
			t.Errorf("got %v after %v, want the query's own timeout", err, took)
		}
	})
}

func TestWithRecoveryWait(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.storeWith(postgres.WithRecoveryWait(time.Hour), mysql.WithRecoveryWait(time.Hour))
		open(t, store).win("job")
		res := must(store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease, Loss: &backend.Loss{}}))(t)
		if left := res.Recovery.Remaining; left <= time.Hour/2 || left > time.Hour {
			t.Errorf("the wait lasts %v more, want about an hour", left)
		}
	})
}

func TestWithKeepNamesIsValidated(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		store := d.storeWith(postgres.WithKeepNames(time.Millisecond), mysql.WithKeepNames(time.Millisecond))
		expectError(t, store.(backend.Validator).Validate(), "keep-names is 1ms")
	})
}

func TestDecoratedSessionKeepsItsAbilities(t *testing.T) {
	onEach(t, func(t *testing.T, d *database) {
		for _, listen := range []bool{true, false} {
			store := d.storeWith(postgres.WithListen(listen), nil)
			res := must(store.OpenSession(limited(t), backend.OpenRequest{LeaseDuration: longLease}))(t)
			want := backend.AbilitiesOf(res.Session)
			res.Session = struct{ backend.Session }{res.Session}
			if got := res.Offered(); got != want || got.StateStore == nil || (got.Watcher != nil) != pick(d, listen, false) {
				t.Errorf("with listen=%t, the decorated session offers %+v, want %+v", listen, got, want)
			}
		}
	})
}
