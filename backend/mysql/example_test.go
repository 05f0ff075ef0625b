package mysql_test

import (
	"database/sql"
	"fmt"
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

// The package registers its URL schemes. A bad parameter is an error at once,
// and no error shows the password.
func Example_url() {
	_, err := simba.Open("mysql://app:secret@db/shop?create-schema=maybe")
	fmt.Println(err)
	// Output: simba: store URL "mysql://app:xxxxx@db/shop?create-schema=maybe": create-schema is "maybe": it must be true or false
}
