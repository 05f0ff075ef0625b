package recipes

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/backend/memory"
	"github.com/simba-go/simba/backend/postgres"
	"github.com/simba-go/simba/internal/testing/testserver"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNode(t *testing.T, store backend.Backend, opts ...simba.Option) *simba.Client {
	client, err := simba.New(store, opts...)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func newDatabase(t *testing.T) *sql.DB {
	db, err := sql.Open("pgx", testserver.PostgresURL(testserver.StartForTest(t, testserver.Postgres(testserver.Volatile)).Addr(), "postgres"))
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	db := newDatabase(t)
	// A second run of this would fail, and the sleep lets every replica find it pending.
	migrations := fstest.MapFS{"1_accounts.sql": {Data: []byte("-- +goose Up\nSELECT pg_sleep(0.3);\nCREATE TABLE account (id int);\n")}}
	var replicas sync.WaitGroup
	for range 4 {
		client := newNode(t, postgres.New(db))
		replicas.Go(func() {
			if err := migrate(t.Context(), client, db, migrations); err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	_, err := db.ExecContext(t.Context(), "SELECT id FROM account")
	check(t, err)
}

func TestGORMWritesOnlyUnderATerm(t *testing.T) {
	pool := newDatabase(t)
	for _, prepared := range []bool{false, true} {
		db, err := gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: pool}), &gorm.Config{PrepareStmt: prepared})
		check(t, err)
		check(t, errors.Join(db.AutoMigrate(new(invoice)), db.Exec("DELETE FROM invoices").Error))
		client, err := newClient(db)
		check(t, err)
		t.Cleanup(func() { client.Close() })
		held, err := client.Lock("billing").Acquire(t.Context())
		check(t, err)
		check(t, issue(t.Context(), db, held.Term, &invoice{Cents: 1}))

		// The client has not heard of this yet.
		check(t, db.Exec("UPDATE simba_lease SET session_id = '' WHERE name = 'billing'").Error)
		err = issue(t.Context(), db, held.Term, &invoice{Cents: 2})
		var stored []invoice
		if check(t, db.Find(&stored).Error); !errors.Is(err, simba.ErrTermExpired) || len(stored) != 1 {
			t.Errorf("the late write gave %v, and left %v", err, stored)
		}
		_ = held.Close()
	}
}

func TestRequestsFollowTheLeader(t *testing.T) {
	store := memory.New()
	start := func(name string) (*simba.Election, string) {
		server := httptest.NewUnstartedServer(nil)
		election := newNode(t, store, simba.WithMetadata(map[string]string{"address": server.Listener.Addr().String()})).Election("api")
		server.Config.Handler = toLeader(t.Context(), election, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
		server.Start()
		t.Cleanup(server.Close)
		return election, server.URL
	}
	a, urlOfA := start("a")
	b, urlOfB := start("b")
	awaitAnswer := func(want string) {
		t.Helper()
		for _, url := range []string{urlOfA, urlOfB} {
			for got, deadline := "", time.Now().Add(time.Minute); got != want; time.Sleep(time.Millisecond) {
				if got = get(t, url); time.Now().After(deadline) {
					t.Fatalf("%s answers %q, want %q", url, got, want)
				}
			}
		}
	}
	awaitAnswer("there is no leader just now\n")
	check(t, a.Start(simba.Callbacks{}))
	awaitAnswer("a")
	check(t, errors.Join(b.Start(simba.Callbacks{}), a.Stop(t.Context())))
	awaitAnswer("b")
}

func get(t *testing.T, url string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	check(t, err)
	res, err := http.DefaultClient.Do(req)
	check(t, err)
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	check(t, err)
	return string(body)
}

func TestOppositeTransfersDoNotDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var callers sync.WaitGroup
		for from, to := range map[string]string{"ada": "bob", "bob": "ada"} {
			client := newNode(t, store)
			for range 20 {
				callers.Go(func() {
					if err := withBoth(ctx, client, from, to, func(context.Context, *simba.Term, *simba.Term) error { time.Sleep(time.Second); return nil }); err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
	})
}

func TestACheckpointCountsOnlyUnderItsCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := memory.New()
		for _, deploy := range []struct{ partitions, want int }{{2, 0}, {2, 7}, {3, 0}, {3, 7}} {
			ctx, stop := context.WithTimeout(t.Context(), time.Hour)
			got := -1
			check(t, newNode(t, store).Group("accounts", deploy.partitions).Run(ctx, func(ctx context.Context, term *simba.Term, partition int) (err error) {
				if partition == 0 {
					defer stop()
					got, err = resume(ctx, term)
					err = errors.Join(err, save(term, 7))
				}
				return err
			}))
			if stop(); got != deploy.want {
				t.Errorf("%+v resumes from %d", deploy, got)
			}
		}
	})
}
