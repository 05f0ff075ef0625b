package postgres_test

import (
	"database/sql"
	"fmt"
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

// Importing the package lets simba.Open take its URLs. A mistake in one is
// reported before the server is called.
func Example_url() {
	_, err := simba.Open("postgres://app:secret@db/shop?query-timeout=soon")
	fmt.Println(err)
	// Output: simba: store URL "postgres://app:xxxxx@db/shop?query-timeout=soon": query-timeout is "soon": it must be a duration such as 5s, or 0 for none
}
