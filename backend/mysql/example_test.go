package mysql_test

import (
	"database/sql"
	"log"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/mysql"
)

func ExampleNew() {
	db, err := sql.Open("mysql", "app@tcp(db:3306)/shop")
	if err != nil {
		log.Print(err)
		return
	}
	defer db.Close()

	client, err := simba.New(mysql.New(db))
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()
}
