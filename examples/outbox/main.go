// Command outbox relays a transactional outbox on PostgreSQL. Run it twice, and
// stop or freeze the leader: each message reaches the ledger once.
//
//	go run ./examples/outbox postgres://user:password@localhost/shop
package main

import (
	"context"
	"database/sql"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/postgres"
)

// The lock lets two nodes start at once.
const tables = `SELECT pg_advisory_xact_lock(hashtext('outbox'));
CREATE TABLE IF NOT EXISTS outbox (id bigserial PRIMARY KEY, message text NOT NULL);
CREATE TABLE IF NOT EXISTS ledger (id bigint PRIMARY KEY, message text NOT NULL, token bigint NOT NULL)`

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: outbox POSTGRES_URL")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1])
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string) error {
	db, err := sql.Open("pgx", url)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, tables); err != nil {
		return err
	}
	client, err := simba.New(postgres.New(db), simba.WithLeaseDuration(3*time.Second))
	if err != nil {
		return err
	}
	defer client.Close()

	go produce(ctx, db)
	return client.Election("outbox").Schedule(ctx, simba.FixedDelay(time.Second), func(ctx context.Context, term *simba.Term) error {
		return relay(ctx, db, term)
	})
}

// produce stands for the service, which adds a message in the transaction of each order.
func produce(ctx context.Context, db *sql.DB) {
	for range time.Tick(300 * time.Millisecond) {
		_, err := db.ExecContext(ctx, `INSERT INTO outbox (message) VALUES ('order placed')`)
		if ctx.Err() != nil {
			return
		} else if err != nil {
			log.Print(err)
		}
	}
}

// relay moves a batch, in a transaction that no deposed leader can commit. If this one
// freezes in it, its successor has the server roll it back.
func relay(ctx context.Context, db *sql.DB, term *simba.Term) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := postgres.Fence(ctx, tx, term); err != nil {
		return err
	}
	const move = `WITH batch AS (DELETE FROM outbox WHERE id IN (SELECT id FROM outbox ORDER BY id LIMIT 100) RETURNING id, message)
		INSERT INTO ledger SELECT id, message, $1 FROM batch`
	if _, err := tx.ExecContext(ctx, move, term.Token()); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	log.Printf("relayed a batch with token %d", term.Token())
	return nil
}
