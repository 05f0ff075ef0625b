package backend_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/simba-go/simba/backend"
)

var errRefused = errors.New("unknown parameter")

type openedFrom struct {
	backend.Owned
	url string
}

func openFake(url string) (backend.Owned, error) {
	if strings.Contains(url, "bad=") {
		return nil, errRefused
	}
	return openedFrom{url: url}, nil
}

func init() {
	for _, scheme := range []string{"fake", "jdbc:fake", "fake+tls", "family+", "postgres", "mysql"} {
		backend.Register(scheme, openFake)
	}
}

func TestOpenLowersOnlyTheScheme(t *testing.T) {
	for url, want := range map[string]string{
		"fake":                 "fake",
		"fake?Dir=X":           "fake?Dir=X",
		"FAKE://Host/Db":       "fake://Host/Db",
		"Fake+TLS://Host":      "fake+tls://Host",
		"JDBC:Fake://Host":     "jdbc:fake://Host",
		"Family+Any_1://Host":  "family+any_1://Host",
		"port=1 host=Db":       "port=1 host=Db",
		"App:Pw@/Db":           "App:Pw@/Db",
		"fake:Pw@tcp(Host)/Db": "fake:Pw@tcp(Host)/Db",
	} {
		if store, err := backend.Open(" " + url + "\n"); store != (openedFrom{url: want}) {
			t.Errorf("Open(%q) = %v, %v; want it opened from %q", url, store, err, want)
		}
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	const schemes = "fake, fake+tls, jdbc:fake, memory"
	for url, want := range map[string]string{
		" ":                              "is empty",
		"other://app:hunter2@host":       schemes,
		"jdbc:other://h?pwd=hunter2":     schemes,
		"://app:hunter2@host":            schemes,
		"fake/path":                      schemes,
		"fake://app:hunter2@host?bad=1":  `"fake://app:xxxxx@host?xxxxx": unknown parameter`,
		"${DATABASE_URL}":                "expanded",
		"/var/lib/jobs.db":               "sqlite:PATH",
		"fake+other://host":              schemes,
		"host:1,password=hunter2":        "for redis, whose backend this program does not import",
		`{"password":"hunter2"}`:         "JSON",
		"psql 'fake://app:hunter2@host'": "the URL alone",
		"Server=host;Password=hunter2":   "semicolons",
	} {
		store, err := backend.Open(url)
		if store != nil || err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) = %v, %v; want an error with %q and no password", url, store, err, want)
		}
	}
	if _, err := backend.Open("fake:?bad=1"); !errors.Is(err, errRefused) {
		t.Errorf("%v does not wrap the opener's error", err)
	}
}

func TestRegisterRefusesATakenScheme(t *testing.T) {
	before := backend.Schemes()
	defer func() {
		if recover() == nil || !slices.Equal(backend.Schemes(), before) {
			t.Errorf("no panic, or the schemes changed to %q", backend.Schemes())
		}
	}()
	backend.Register("fake", openFake)
}
