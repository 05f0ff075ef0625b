package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/store/sqlstore"
	"github.com/simba-go/simba/internal/store/storeurl"
)

func init() {
	// After ours come those of JDBC, SQLAlchemy, Rails, and Prisma and SQLite itself.
	for _, scheme := range []string{"sqlite", "jdbc:sqlite", "sqlite+", "sqlite3", "file"} {
		backend.Register(scheme, openPath)
	}
	backend.Register("local", openLocal)
}

func openPath(location string) (backend.Owned, error) {
	if holdsPassword(location) {
		return nil, errors.New("it seems to hold a password, and SQLite takes none")
	}
	if serverForm.MatchString(location) {
		return nil, errors.New("it names a server, and SQLite has none; name a file, as in sqlite:/var/lib/app/simba.db")
	}
	location, query, _ := strings.Cut(location, "?")
	path, err := pathOf(strings.TrimPrefix(location, "jdbc:"))
	if err != nil {
		return nil, err
	}
	if path == "" || strings.HasPrefix(path, ":") { // as :memory: does
		return nil, errors.New("it must name a file, as in sqlite:/var/lib/app/simba.db")
	}
	return open(path, false, query)
}

var (
	// Once the scheme and a Windows drive are cut off, a colon before an @ suggests USER:PASSWORD@.
	prefixes = regexp.MustCompile(`^(?:jdbc:)?[\w+]+:(?:file:)?(?:/*[A-Za-z]:[/\\])?`)
	login    = regexp.MustCompile(`(?s)^//[^/]*@|:.*@`)

	serverForm = regexp.MustCompile(`^[^/]*://[^/]*:\d+/`)
)

// holdsPassword keeps a password from becoming part of a file's name, which messages quote.
func holdsPassword(location string) bool {
	rest := strings.NewReplacer("%3A", ":", "%3F", "?", "%3D", "=").Replace(prefixes.ReplaceAllString(location, ""))
	return login.MatchString(rest) || storeurl.CheckParts(rest) != nil
}

func pathOf(location string) (string, error) {
	scheme, path, _ := strings.Cut(location, ":")
	if uri, found := strings.CutPrefix(path, "file:"); found {
		scheme, path = "file", uri
	}
	switch {
	case scheme == "file":
		uri, err := url.Parse("file:" + path)
		if err != nil || uri.Host != "" && uri.Host != "localhost" {
			return "", errors.New("a file: URL must be percent-encoded, and name no other host")
		}
		return url.PathUnescape(cmp.Or(uri.Opaque, uri.EscapedPath()))
	case strings.Contains(scheme, "+"), strings.HasPrefix(path, "///./"), strings.HasPrefix(path, "///../"):
		return strings.TrimPrefix(strings.TrimPrefix(path, "//"), "/"), nil // For SQLAlchemy, a fourth slash makes it absolute.
	}
	return strings.TrimPrefix(path, "//"), nil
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
	return open(filepath.Join(dir, "simba", "simba.db"), true, query)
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

type ownedStore struct {
	sqlstore.Owned
	backend.Description
}

func open(path string, makeDir bool, query string) (backend.Owned, error) {
	u, err := backend.ParseURL("sqlite://?" + query)
	if err != nil {
		return nil, err
	}
	cfg, err := sqlstore.TakeConfig(u.Params)
	if err = cmp.Or(err, refuseOtherFiles(u.Params)); err != nil {
		return nil, err
	}
	ignored, err := storeurl.Rules{Known: sqlstore.Parameters}.Sift(u)
	if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f := newFile(path, makeDir)
	return ownedStore{sqlstore.Owned{Store: sqlstore.New(f, &dialect, cfg), Closer: f}, backend.Description{Store: "sqlite:" + path, Ignored: ignored}}, nil
}

// refuseOtherFiles refuses SQLite's parameters that ask for anything but a plain file to write to.
func refuseOtherFiles(params url.Values) error {
	for _, key := range []string{"mode", "vfs", "immutable", "nolock"} {
		if value := params.Get(key); !slices.Contains([]string{"", "rw", "rwc", "0", "false"}, value) {
			return fmt.Errorf("unknown parameter %q: leases need a plain file that is written and locked", key)
		}
	}
	return nil
}
