package main

import (
	"context"
	"database/sql"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/internal/testing/faultproxy"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func TestLeaderFrozenBeforeItsCommitRelaysNothingMore(t *testing.T) {
	server := testserver.StartForTest(t, testserver.Postgres(testserver.Volatile))
	db, err := sql.Open("pgx", testserver.PostgresURL(server.Addr(), "postgres"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	proxy, err := faultproxy.Start(server.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()

	var nodes sync.WaitGroup
	defer nodes.Wait()
	defer proxy.Heal()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	start := func(addr string) {
		nodes.Go(func() {
			if err := run(ctx, testserver.PostgresURL(addr, "postgres")); err != nil {
				t.Error(err)
			}
		})
	}
	await := func(query string, args ...any) (value int64) {
		t.Helper()
		for db.QueryRowContext(ctx, query, args...).Scan(&value) != nil {
			if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
				t.Fatal("never got a row from ", query)
			}
		}
		return value
	}

	start(proxy.Addr())
	await(`SELECT id FROM ledger`)
	commit := proxy.HoldNextRequest("commit")
	select {
	case <-commit.Caught():
	case <-ctx.Done():
		t.Fatal("the leader relayed no second batch")
	}
	proxy.Hold(faultproxy.Both)
	frozen := await(`SELECT token FROM simba_lease WHERE session_id <> ''`)
	relayed, waiting := await(`SELECT count(*) FROM ledger`), await(`SELECT count(*) FROM outbox`)

	start(server.Addr())
	await(`SELECT 1 FROM ledger WHERE token > $1 HAVING count(*) >= $2`, frozen, max(waiting, 1))
	proxy.Heal()
	<-commit.Answered()
	if got := await(`SELECT count(*) FROM ledger WHERE token <= $1`, frozen); got != relayed {
		t.Errorf("the frozen leader had relayed %d messages, and now has %d", relayed, got)
	}
}
