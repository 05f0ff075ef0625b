package migrate

import (
	"testing"
	"time"

	"github.com/simba-go/simba/cmd/simba/internal/storeconn"
)

// RemoveAfter reads all records, lets the store change, and deletes by what it read.
func RemoveAfter(t *testing.T, store *storeconn.Store, change func()) (deleted int) {
	actAfter(t, store, change, func(m *Migration, page []*Record) error {
		n, err := m.remove(t.Context(), page)
		deleted += n
		return err
	})
	return deleted
}

// RaiseAfter is [RemoveAfter] for carrying tokens.
func RaiseAfter(t *testing.T, store *storeconn.Store, change func()) {
	actAfter(t, store, change, func(m *Migration, page []*Record) error { return m.carry(t.Context(), page) })
}

func actAfter(t *testing.T, store *storeconn.Store, change func(), act func(*Migration, []*Record) error) {
	m, err := New(store, store, Options{StepTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	var pages [][]*Record
	_, err = m.walk(t.Context(), "", func(page []*Record) error {
		pages = append(pages, page)
		return nil
	})
	change()
	for _, page := range pages {
		if err == nil {
			err = act(m, page)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
}
