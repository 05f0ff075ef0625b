package sqlite

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/sqlstore"
)

func init() {
	backend.Register("sqlite", openPath)
	backend.Register("local", openLocal)
}

func openPath(location string) (backend.Owned, error) {
	location, query, _ := strings.Cut(location, "?")
	_, path, _ := strings.Cut(location, ":")
	path = strings.TrimPrefix(path, "//")
	if path == "" || path == ":memory:" {
		return nil, errors.New("it must name a file, as in sqlite:/var/lib/app/simba.db")
	}
	return open(file{path: path}, query)
}

func openLocal(location string) (backend.Owned, error) {
	location, query, _ := strings.Cut(location, "?")
	if location != "local" {
		return nil, errors.New(`"local" takes no path; use sqlite:PATH`)
	}
	dir, err := stateDir()
	if err != nil {
		return nil, fmt.Errorf("there is no state directory (%w); use sqlite:PATH", err)
	}
	return open(file{path: filepath.Join(dir, "simba", "simba.db"), makeDir: true}, query)
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

func open(f file, query string) (backend.Owned, error) {
	params, err := url.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	cfg, err := sqlstore.TakeConfig(params)
	if err != nil {
		return nil, err
	}
	for key := range params {
		return nil, fmt.Errorf("unknown parameter %q: there are create-schema and query-timeout", key)
	}
	if f.path, err = filepath.Abs(f.path); err != nil {
		return nil, err
	}
	if f.db, err = connect(f.path, "rw"); err != nil {
		return nil, err
	}
	return sqlstore.Owned{Store: sqlstore.New(f, &dialect, cfg), Closer: sqlstore.OwnPool(f.db)}, nil
}
