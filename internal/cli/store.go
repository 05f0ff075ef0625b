package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba/backend"
	"github.com/simba-go/simba/internal/config"
)

const (
	storeKey      = "simba.store"
	storeVariable = "SIMBA_STORE"
	localStore    = "local"
)

type storeFlags struct {
	// file is nil unless --config was given.
	file *string
	// overrides has the values of flags, by the keys that they stand for.
	overrides      map[string]string
	loaded         *config.Config
	log            *logFlags
	connectTimeout time.Duration
	// manyHosts is set by a subcommand that makes no sense on one host by default.
	manyHosts bool
}

func (s *storeFlags) register(flags *pflag.FlagSet, log *logFlags) {
	s.overrides, s.log = map[string]string{}, log
	flags.Func("store", "the store's `URL` (default $"+storeVariable+", else that of --config, else "+localStore+")", func(url string) error {
		s.overrides[storeKey] = url
		return nil
	})
	flags.Func("config", "a YAML, JSON or .properties `file` of settings", func(path string) error {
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
		// These are most likely meant for CMD, whose database we were not asked to use.
		sources.Environ = slices.DeleteFunc(sources.Environ, func(entry string) bool { return strings.HasPrefix(entry, "SPRING_") })
	case *s.file == "":
		return nil, errors.New("--config is empty")
	default:
		sources.File = *s.file
	}
	s.loaded, err = config.Load(sources)
	return s.loaded, err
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
	return "", fmt.Errorf("%w, or %q to coordinate this host only", err, localStore)
}

// resolve returns the URL to use. It falls back to the local store, except where
// that would most likely let every host run the job.
func (s *storeFlags) resolve() (string, error) {
	if url, err := s.named(); url != "" || err != nil {
		return url, err
	}
	const advice = "give --store or " + storeVariable + `, or "` + localStore + `" if one host is what you mean`
	switch {
	case s.manyHosts:
		return "", errors.New("no store is set, and with its own each host would run the command: " + advice)
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return "", errors.New("no store is set, and under Kubernetes each pod would have its own: " + advice)
	case os.Getpid() == 1:
		return "", errors.New("no store is set, and as PID 1 each container would have its own: " + advice)
	}
	s.log.say(slog.LevelWarn, "using the local store, which coordinates this host only; set --store or "+storeVariable+" to choose")
	return localStore, nil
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
	return exitf(exitUnavailable, "%s: %s", backend.Redact(url), strings.TrimPrefix(err.Error(), "simba: "))
}
