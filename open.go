package simba

import (
	"errors"
	"fmt"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/report/storelog"
)

// Open is [New] for a store's URL, such as "postgres://db/app". The backend's
// package must be imported. The client owns its connections, and closes them.
// It logs which store and schema it uses, and at debug level the parameters that it ignores.
func Open(url string, opts ...Option) (*Client, error) {
	store, err := backend.Open(url)
	if err != nil {
		return nil, fmt.Errorf("simba: %w", err)
	}
	client, err := newClient(store, store, opts)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	storelog.Write(client.settings.logger, store, url)
	return client, nil
}
