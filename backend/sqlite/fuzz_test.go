package sqlite

import (
	"testing"
)

// Opening touches no file: the first call to the store does.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{"", ":memory:", "//a/b.db?query-timeout=5s", "a%zz#b?create-schema=false", "a?%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		store, err := openPath("sqlite:" + rest)
		if err != nil {
			return
		}
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
}
