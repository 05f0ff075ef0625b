package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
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

func TestBadURLOrFileIsExplained(t *testing.T) {
	dir := t.TempDir()
	notes := filepath.Join(dir, "notes.txt")
	text := strings.Repeat("This is no database. ", 20)
	if err := os.WriteFile(notes, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"sqlite:":                              "must name a file",
		"sqlite::memory:":                      "must name a file",
		"local:" + notes:                       "takes no path",
		"sqlite:" + notes + "?mode=ro":         `unknown parameter "mode"`,
		"sqlite:" + notes + "?query-timeout=5": "it must be a duration",
		"sqlite:" + notes:                      "not a database",
		"sqlite:" + dir:                        "is a directory",
		"sqlite:" + dir + "/absent/simba.db":   "absent",
	} {
		store, err := backend.Open(url)
		if err == nil {
			_, err = store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
			store.Close()
			if !errors.Is(err, backend.ErrRefused) {
				t.Errorf("%s gave %v, which is no refusal", url, err)
			}
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error with %q", url, err, want)
		}
	}
	if after, err := os.ReadFile(notes); err != nil || string(after) != text {
		t.Errorf("the file now has %q (%v)", after, err)
	}
}
