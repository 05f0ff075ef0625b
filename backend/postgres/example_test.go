package postgres_test

import (
	"database/sql"
	"log"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/postgres"
)

func ExampleNew() {
	db, err := sql.Open("pgx", "postgres://app@db/shop")
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	client, err := simba.New(postgres.New(db))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
}
