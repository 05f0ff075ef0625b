package sqlite_test

import (
	"database/sql"
	"log"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/sqlite"
)

func ExampleNew() {
	db, err := sql.Open("sqlite", "simba.db")
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	client, err := simba.New(sqlite.New(db))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
}
