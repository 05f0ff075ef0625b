package cli

import (
	"errors"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/backend"
)

// openClient is simba.Open, except that lock and once wait on one connection of a SQL
// store: dozens of them may wait beside the application that the server is for.
func (n *node) openClient(options []simba.Option) (err error) {
	if n.store, err = backend.Open(n.storeURL); err != nil {
		return err
	}
	if sql, isSQL := n.store.(interface{ UseOneConnection() }); isSQL && n.mode == oneShot {
		sql.UseOneConnection()
	}
	if n.client, err = simba.New(n.store, options...); err != nil {
		return errors.Join(err, n.store.Close())
	}
	return nil
}
