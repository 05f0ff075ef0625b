// Package starter builds a client from a configuration file and the environment,
// and runs the jobs that a program declares. It reads the keys of Simba's Spring
// Boot starter, so Go and JVM services can share a file. docs/configuration.md
// lists them.
//
// It links no backend: import the package of each store that the program may use.
package starter

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/simba-go/simba"
	"github.com/simba-go/simba/internal/config"
)

// Option configures [New]. A nil option is ignored.
type Option func(*options)

type options struct {
	sources config.Sources
	client  []simba.Option
	logger  *slog.Logger
}

// WithFile reads a YAML, JSON or .properties file, whose name's ending tells
// which, and the files that Spring Boot would read with it. An empty path means no
// file, so that a flag can be passed as it is.
func WithFile(path string) Option { return func(o *options) { o.sources.File = path } }

// WithSetting sets a key, such as "simba.store", over the file and the
// environment. It is meant for the value of a flag.
func WithSetting(key, value string) Option {
	return func(o *options) { o.sources.Overrides[key] = value }
}

// WithClientOptions passes options to the client. A setting that is configured
// wins over its option.
func WithClientOptions(opts ...simba.Option) Option {
	return func(o *options) { o.client = append(o.client, opts...) }
}

// WithLogger sets where the service and its client log. The default, also for
// nil, is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// Service is a configured client and the jobs declared for it. It is safe for
// concurrent use.
type Service struct {
	config *config.Config
	client *simba.Client
	logger *slog.Logger

	mu      sync.Mutex
	jobs    []job
	started bool
}

// New reads the configuration and opens the client, without waiting for the
// store. A configuration that names no store is an error. With simba.enabled false
// it opens nothing, and needs no store.
func New(opts ...Option) (*Service, error) {
	o := options{sources: config.Sources{Environ: os.Environ(), Overrides: map[string]string{}}}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	if o.logger == nil {
		o.logger = slog.Default()
	}
	cfg, err := config.Load(o.sources)
	if err != nil {
		return nil, fmt.Errorf("simba: %w", err)
	}
	if len(cfg.Files) > 0 {
		o.logger.Info("simba: read the configuration", "files", cfg.Files, "profiles", cfg.Profiles)
	}
	for _, warning := range cfg.Warnings {
		o.logger.Warn("simba: " + warning)
	}
	s := &Service{config: cfg, logger: o.logger}
	if !cfg.Enabled {
		s.logger.Info("simba: simba.enabled is false, so nothing connects and no job runs")
		return s, nil
	}
	url, err := cfg.StoreURL()
	if err != nil {
		return nil, fmt.Errorf("simba: %w", err)
	}
	s.client, err = simba.Open(url, slices.Concat([]simba.Option{simba.WithLogger(o.logger)}, o.client, cfg.ClientOptions)...)
	if err != nil {
		return nil, err
	}
	if !cfg.SchedulingEnabled {
		s.logger.Info("simba: simba.scheduling.enabled is false, so no job runs")
	}
	return s, nil
}

// Client is the service's client, or nil if simba.enabled is false. Packages
// simbaprom and simbahttp take a nil client.
func (s *Service) Client() *simba.Client { return s.client }

// MetricsEnabled says whether the program should register a collector: it does
// unless simba.metrics.enabled or simba.enabled is false.
func (s *Service) MetricsEnabled() bool { return s.config.Enabled && s.config.MetricsEnabled }

// Close closes the client, as [simba.Client.Close] does.
func (s *Service) Close() error {
	if s.client == nil {
		return nil
	}
	return s.client.Close()
}
