package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/config"
)

const (
	storeKey          = "simba.store"
	storeVariable     = "SIMBA_STORE"
	storeFileVariable = "SIMBA_STORE_FILE"
	configVariable    = "SIMBA_CONFIG"
	localStore        = "local"
	orLocal           = "or use --store " + localStore + " for one user on one host"
)

type storeFlags struct {
	// file is nil unless --config or SIMBA_CONFIG was given.
	file *string
	// urlFile is nil unless --store-file was given.
	urlFile *string
	// overrides has the values of flags, by the keys that they stand for.
	overrides      map[string]string
	loaded         *config.Config
	connectTimeout time.Duration
}

func (s *storeFlags) register(flags *pflag.FlagSet) {
	s.overrides = map[string]string{}
	flags.Func("store", "the store's `URL`, or "+localStore+" for one user on one host (default $"+storeVariable+", else that of --config)", func(url string) error {
		s.overrides[storeKey] = url
		return nil
	})
	flags.Func("store-file", "read the store's URL from this `file` (default $"+storeFileVariable+")", func(path string) error {
		s.urlFile = &path
		return nil
	})
	if path := os.Getenv(configVariable); path != "" {
		s.file = &path
	}
	flags.Func("config", "a YAML, JSON or .properties `file` of settings (default $"+configVariable+")", func(path string) error {
		s.file = &path
		return nil
	})
	s.connectTimeout = 10 * time.Second
	flags.Var(duration{&s.connectTimeout, positive}, "connect-timeout", "how long to try to reach the store")
}

// config reads the file, the environment and the flags, once.
func (s *storeFlags) config() (_ *config.Config, err error) {
	if s.loaded != nil {
		return s.loaded, nil
	}
	sources := config.Sources{Environ: os.Environ(), Overrides: s.overrides}
	switch {
	case s.file == nil:
		// Without --config, SPRING_DATASOURCE_URL and the like describe CMD's own database,
		// in which nobody asked us to create tables.
		sources.Environ = slices.DeleteFunc(sources.Environ, func(entry string) bool { return strings.HasPrefix(entry, "SPRING_") })
	case *s.file == "":
		return nil, errors.New("--config is empty")
	default:
		sources.File = *s.file
	}
	if err := s.addURLFromFile(&sources); err != nil {
		return nil, err
	}
	s.loaded, err = config.Load(sources)
	return s.loaded, err
}

// addURLFromFile gives --store-file the rank of --store, and its variable that of SIMBA_STORE.
func (s *storeFlags) addURLFromFile(sources *config.Sources) (err error) {
	_, byFlag := s.overrides[storeKey]
	path, byVariable := os.LookupEnv(storeFileVariable)
	switch inVariable := os.Getenv(storeVariable) != ""; {
	case s.urlFile != nil && byFlag:
		return errors.New("give either --store or --store-file, not both")
	case s.urlFile != nil:
		sources.Overrides = maps.Clone(s.overrides)
		sources.Overrides[storeKey], err = readURL("--store-file", *s.urlFile)
		return err
	case byFlag || !byVariable || inVariable && path == "":
		return nil
	case inVariable:
		return errors.New("set either " + storeVariable + " or " + storeFileVariable + ", not both")
	}
	url, err := readURL(storeFileVariable, path)
	sources.Environ = append(sources.Environ, storeVariable+"="+url)
	return err
}

func readURL(origin, path string) (string, error) {
	if path == "" {
		return "", fmt.Errorf("%s is empty: give the file that has the store's URL", origin)
	}
	content, err := os.ReadFile(path)
	if err != nil && (strings.Contains(path, "://") || connectionString.MatchString(path)) {
		// Most likely that is the URL itself, with its password.
		return "", fmt.Errorf("%s: %w; it takes a file's path, not a URL", origin, errors.Unwrap(err))
	} else if err != nil {
		return "", fmt.Errorf("%s: %w", origin, err)
	}
	url := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if url == "" || strings.ContainsAny(url, "\r\n") {
		return "", fmt.Errorf("%s: %s must have one line, the store's URL", origin, path)
	}
	return url, nil
}

// named returns the URL that the user gave, or "" if there is none.
func (s *storeFlags) named() (string, error) {
	c, err := s.config()
	if err != nil {
		return "", err
	}
	url, err := c.StoreURL()
	switch _, byFlag := s.overrides[storeKey]; {
	case errors.Is(err, config.ErrNoStore):
		return "", nil
	case !errors.Is(err, config.ErrEmptyStore):
		return url, err
	case byFlag:
		err = fmt.Errorf("--store %w", config.ErrEmptyStore)
	}
	return "", fmt.Errorf("%w, %s", err, orLocal)
}

// resolve returns the URL to use, and never guesses one: with a store of its own, every
// host, container and user would hold the same lock.
func (s *storeFlags) resolve() (string, error) {
	url, err := s.named()
	if url != "" || err != nil {
		return url, err
	}
	missing := "no store is set"
	if s.file != nil {
		missing = fmt.Sprintf("no store is set, and %s names none", *s.file)
	}
	return "", fmt.Errorf("%s: give the URL that all hosts share in --store, --store-file, %s or %s, %s", missing, storeVariable, storeFileVariable, orLocal)
}

// open returns the store without a session, and its URL.
func (s *storeFlags) open() (store backend.Owned, url string, err error) {
	if url, err = s.resolve(); err == nil {
		store, err = backend.Open(url)
	}
	return store, url, err
}

type listableStore interface {
	backend.Owned
	backend.Lister
}

// openToList is open for a subcommand that shows what the store holds.
func (s *storeFlags) openToList() (listableStore, string, error) {
	store, url, err := s.open()
	if err != nil {
		return nil, "", err
	}
	listable, ok := store.(listableStore)
	if !ok {
		return nil, "", errors.Join(errors.New("this store cannot list what it holds"), store.Close())
	}
	return listable, url, nil
}

func unavailable(url string, err error) error {
	return exitf(exitUnavailable, "%s: %s", backend.Redact(url), plainly(err))
}
