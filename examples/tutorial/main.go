// Command tutorial is the program of docs/tutorial.md: a job that charges an account every five
// seconds, on one of however many copies are running. It keeps everything in ./tutorial.db.
package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "modernc.org/sqlite" // the driver

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/sqlite"
)

const createAccount = `CREATE TABLE IF NOT EXISTS account AS SELECT 0 AS charges, 0 AS token`

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	db, err := sql.Open("sqlite", "tutorial.db?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, createAccount); err != nil {
		return err
	}

	client, err := simba.New(sqlite.New(db), simba.WithLeaseDuration(6*time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Election("billing").Schedule(ctx, simba.Every(5*time.Second), func(_ context.Context, t *simba.Term) error {
		log.Print("pid ", os.Getpid(), " is about to charge")
		time.Sleep(3 * time.Second)
		return charge(db, t.Token())
	})
}

// charge takes no context, like a write that is already on its way. Only the token can stop it.
func charge(db *sql.DB, token int64) error {
	var charges int
	err := db.QueryRowContext(context.Background(),
		`UPDATE account SET charges = charges + 1, token = $1 WHERE token <= $1 RETURNING charges`, token).Scan(&charges)
	if errors.Is(err, sql.ErrNoRows) {
		log.Print("refused: a later leader has written")
		return errors.New("the token is stale")
	} else if err == nil {
		log.Print("made charge ", charges)
	}
	return err
}
