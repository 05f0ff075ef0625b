package sqlite_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/sqlite"
)

func TestWithCreateSchema(t *testing.T) {
	t.Parallel()
	db := connect(t, newPath(t))
	keeping := sqlite.New(db, sqlite.WithCreateSchema(false))
	_, err := keeping.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
	var tables int
	check(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM sqlite_master").Scan(&tables))
	if !errors.Is(err, backend.ErrRefused) || tables != 0 {
		t.Errorf("got %v and %d tables, want a refusal and none", err, tables)
	}
	openSession(t, sqlite.New(db, sqlite.WithCreateSchema(true)))
	openSession(t, keeping)
}

func TestWithQueryTimeoutEndsTheWaitForALockedFile(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	other := connect(t, path)
	other.SetMaxOpenConns(1)
	exec(t, other, sqlite.Schema()+"BEGIN EXCLUSIVE")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := sqlite.New(connect(t, path), sqlite.WithQueryTimeout(50*time.Millisecond)).OpenSession(ctx, backend.OpenRequest{LeaseDuration: time.Minute})
	if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || errors.Is(err, backend.ErrRefused) {
		t.Errorf("got %v, want the query's own timeout, which is no refusal", err)
	}
}

func TestDecoratedSessionKeepsItsState(t *testing.T) {
	t.Parallel()
	res, err := open(t, "sqlite:"+newPath(t)).OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
	check(t, err)
	if res.Session = (struct{ backend.Session }{res.Session}); res.Offered().StateStore == nil {
		t.Error("the decorated session offers no state")
	}
}
