package recipes

import (
	"context"

	"gorm.io/gorm"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend/postgres"
)

type invoice struct{ ID, Cents int64 }

func newClient(db *gorm.DB) (*simba.Client, error) {
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	return simba.New(postgres.New(pool))
}

func issue(ctx context.Context, db *gorm.DB, t *simba.Term, bill *invoice) error {
	return db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
		if err := postgres.FenceTx(ctx, tx.Statement.ConnPool.(postgres.Tx), t); err != nil {
			return err // the term is over, and GORM rolls back
		}
		return tx.Create(bill).Error
	})
}
