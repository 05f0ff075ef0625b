package sqlite

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/simba-go/simba/backend"
)

func TestNetworkFileSystemIsRefused(t *testing.T) {
	dir := t.TempDir()
	if name := networkFileSystem(dir); name != "" {
		t.Fatalf("the temporary directory is taken to be on %s", name)
	}
	networkFileSystemOf = func(string) string { return "NFS" }
	defer func() { networkFileSystemOf = networkFileSystem }()
	expectRefusal := func(what string, store backend.Backend) {
		_, err := store.OpenSession(t.Context(), backend.OpenRequest{LeaseDuration: time.Minute})
		if err == nil || !strings.Contains(err.Error(), "network file system (NFS)") || !strings.Contains(err.Error(), "simba.db") {
			t.Errorf("%s gave %v", what, err)
		}
	}

	path := filepath.Join(dir, "simba.db")
	store, err := openPath("sqlite:" + path)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	expectRefusal("a new file", store)
	if made, err := os.ReadDir(dir); err != nil || len(made) > 0 {
		t.Errorf("the refusal made %v (%v)", made, err)
	}
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	expectRefusal("the user's pool", New(db))
	expectRefusal("a file that exists", store)
}
