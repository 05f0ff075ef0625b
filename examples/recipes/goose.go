package recipes

import (
	"context"
	"database/sql"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/simba-go/simba"
)

func migrate(ctx context.Context, client *simba.Client, db *sql.DB, migrations fs.FS) error {
	provider, err := goose.NewProvider(goose.DialectPostgres, db, migrations)
	if err != nil {
		return err
	}
	return client.Lock("migrations").Do(ctx, func(ctx context.Context, _ *simba.Term) error {
		_, err := provider.Up(ctx) // ctx ends if the lock is lost
		return err
	})
}
