// Command failover runs three replicas on one SQLite file, and shows how
// leadership moves: at once after a clean stop, and after one lease when the
// leader loses its store.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/sqlite"
)

const lease = 2 * time.Second

func main() {
	if err := show(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// replica stands for one process of a service.
type replica struct {
	name   string
	db     *sql.DB
	client *simba.Client
}

type leadership struct {
	*replica
	term *simba.Term
}

func startReplica(name, path string, elected chan<- leadership) (*replica, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return nil, err
	}
	client, err := simba.New(sqlite.New(db), simba.WithLeaseDuration(lease), simba.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	r := &replica{name, db, client}
	go func() {
		err := client.Election("relay").Run(context.Background(), func(ctx context.Context, t *simba.Term) error {
			elected <- leadership{r, t}
			<-ctx.Done() // a real leader works until here
			return nil
		})
		if !errors.Is(err, simba.ErrClosed) {
			log.Print(err)
		}
	}()
	return r, nil
}

func (r *replica) stop() error { return errors.Join(r.client.Close(), r.db.Close()) }

func show(out io.Writer) error {
	dir, err := os.MkdirTemp("", "simba-failover")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	elected := make(chan leadership, 16)
	for _, name := range []string{"a", "b", "c"} {
		r, err := startReplica(name, filepath.Join(dir, "simba.db"), elected)
		if err != nil {
			return err
		}
		defer r.stop() //nolint:errcheck // the show is over
	}

	leader := <-elected
	fmt.Fprintf(out, "%s leads with token %d\n", leader.name, leader.term.Token())
	for _, fault := range []struct {
		what   string
		strike func(*replica) error
	}{
		{"stops cleanly", (*replica).stop},
		{"loses its store", func(r *replica) error { return r.db.Close() }},
	} {
		fmt.Fprintf(out, "%s %s\n", leader.name, fault.what)
		began, old := time.Now(), leader
		if err := fault.strike(old.replica); err != nil {
			return err
		}
		leader = <-elected
		fmt.Fprintf(out, "%s leads with token %d after %.1f s; term %d had ended: %s\n",
			leader.name, leader.term.Token(), time.Since(began).Seconds(), old.term.Token(), old.term.Reason())
	}
	return nil
}
