package sqlite_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

func TestReadingCreatesNothingAndTwentyStoresStartAtOnce(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", dir)
	if _, err := open(t, "local").(backend.Lister).List(t.Context(), backend.ListRequest{Slot: "x"}); err != nil {
		t.Fatal(err)
	}
	if made, err := os.ReadDir(dir); err != nil || len(made) > 0 {
		t.Fatalf("reading made %v (%v)", made, err)
	}
	var starting sync.WaitGroup
	for range 20 {
		store := open(t, "local")
		starting.Go(func() {
			if _, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute}); err != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	if _, err := os.Stat(filepath.Join(dir, "simba", "simba.db")); err != nil {
		t.Error(err)
	}
}
