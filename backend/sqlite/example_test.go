package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/sqlite"
)

func ExampleNew() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, "simba.db"))
	if err != nil {
		panic(err)
	}
	defer db.Close()

	client, err := simba.New(sqlite.New(db))
	if err != nil {
		panic(err)
	}
	defer client.Close()
	err = client.Lock("invoice-42").Do(context.Background(), func(_ context.Context, t *simba.Term) error {
		fmt.Println("billing", t.Name())
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output: billing invoice-42
}
