package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/simba-go/simba/backend"
)

const (
	storeVariable = "SIMBA_STORE"
	localStore    = "local"
)

type storeFlags struct {
	// url is nil unless --store was given.
	url            *string
	connectTimeout time.Duration
}

func (s *storeFlags) register(flags *pflag.FlagSet) {
	flags.Func("store", "the store's `URL` (default $"+storeVariable+", else "+localStore+")", func(url string) error {
		s.url = &url
		return nil
	})
	s.connectTimeout = 10 * time.Second
	flags.Var(duration{&s.connectTimeout, positive}, "connect-timeout", "how long to try to reach the store")
}

// named returns the URL that the user gave, or "" if there is none.
func (s *storeFlags) named() (string, error) {
	source := storeVariable
	url, set := os.LookupEnv(source)
	if s.url != nil {
		source, url, set = "--store", *s.url, true
	}
	if url = strings.TrimSpace(url); set && url == "" {
		return "", fmt.Errorf("%s is empty: give a store's URL, or %q to coordinate this host only", source, localStore)
	}
	return url, nil
}

// resolve returns the URL to use. It falls back to the local store, except where
// that would most likely let every host run the job.
func (s *storeFlags) resolve() (string, error) {
	if url, err := s.named(); url != "" || err != nil {
		return url, err
	}
	const advice = "give --store or " + storeVariable + `, or "` + localStore + `" if one host is what you mean`
	switch {
	case os.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return "", errors.New("no store is set, and under Kubernetes each pod would have its own: " + advice)
	case os.Getpid() == 1:
		return "", errors.New("no store is set, and as PID 1 each container would have its own: " + advice)
	}
	fmt.Fprintln(os.Stderr, "simba: using the local store, which coordinates this host only; set --store or "+storeVariable+" to choose")
	return localStore, nil
}

// open returns the store without a session, and its URL.
func (s *storeFlags) open() (store backend.Owned, url string, err error) {
	if url, err = s.resolve(); err == nil {
		store, err = backend.Open(url)
	}
	return store, url, err
}

func unavailable(url string, err error) error {
	return exitf(exitUnavailable, "%s: %s", backend.Redact(url), strings.TrimPrefix(err.Error(), "simba: "))
}
