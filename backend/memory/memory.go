// Package memory is a store that lives in one process, for tests and examples.
// Clients that share one store coordinate with each other; nothing else does.
//
// It sends hints and keeps stored state. It starts no goroutine and reads only
// [time.Now], so it works inside a [testing/synctest] bubble.
//
// Importing the package registers the URL "memory:", which makes a new store
// each time it is opened.
package memory

import (
	"errors"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/memstore"
)

func init() {
	backend.Register("memory", func(url string) (backend.Owned, error) {
		if url != "memory:" && url != "memory://" {
			return nil, errors.New(`write "memory:", with no path or parameters`)
		}
		return memstore.New(memstore.Config{}), nil
	})
}

// Option configures [New].
type Option func(*settings)

type settings struct{ memstore.Config }

// WithoutHints makes the store silent about releases, so that clients poll as
// they do on MySQL and SQLite.
func WithoutHints() Option {
	return func(s *settings) { s.NoHints = true }
}

// New returns an empty store.
func New(opts ...Option) backend.Backend {
	var s settings
	for _, opt := range opts {
		if opt != nil {
			opt(&s)
		}
	}
	return memstore.New(s.Config)
}
